"""The Python front end: `evaluate` a model, and `compare` the result with a baseline."""

from __future__ import annotations

import numbers
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from pytest_cleavage import suites
from pytest_cleavage.api.result import PathLike, Result
from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.gate import seed_checks
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.models import factories, loading
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.results import rules
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Verdict
from pytest_cleavage.run import contract_alone, devices
from pytest_cleavage.run.choose_rules import choose_baseline, elements_in
from pytest_cleavage.run.gathering import measure
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.plan import Plan
from pytest_cleavage.run.planning import make_plan, plan_without_data
from pytest_cleavage.run.settings import PathSetting, Settings

__all__ = ["Result", "check_calculator", "compare", "evaluate"]


def evaluate(
    model: Any,
    suite: str = suites.DEFAULT,
    data: PathLike | None = None,
    sample: int | None = None,
    *,
    name: str | None = None,
    elements: Sequence[str] | None = None,
    training_set: PathLike | None = None,
    unit: str | None = None,
    plain: bool = False,
    checkpoint: PathLike | None = None,
    python: PathLike | None = None,
    device: str | None = None,
) -> Result:
    """Run one suite on a model. The arguments are those of pytest's --cleavage-… options.

    An ASE calculator or an adapter runs in this process and is left as it was found; `name` is
    then the name of its baseline. A registry name or `module:factory` runs in a child process,
    and only that takes `checkpoint`, `python` and `device`. `elements` are those that the model
    is trained for: slabs of any other are left out.
    """
    _check_types(str, suite=suite)
    _check_types(str | None, name=name, unit=unit)
    _check_types(str | os.PathLike | None, data=data, training_set=training_set)
    _check_types(numbers.Integral | None, sample=sample)
    _check_types(bool | np.bool_, plain=plain)
    if isinstance(model, str) and name:
        raise CleavageError("`name` is for a calculator object: this model already has one.")
    settings = replace(
        _settings_for(model, checkpoint, python, device),
        suites=[suite],
        data=_texts(data),
        unit=unit,
        training_sets=_texts(training_set),
        sample=sample and int(sample),
        plain=bool(plain),
    )
    if len(suites.expand([suite])) > 1:
        raise CleavageError(f"{suite!r} is several suites, and a Result is of one.")
    plan = make_plan(settings, _specs_for(model, name))
    with _loaded(model, _with_elements(plan, elements)) as loaded:
        return Result(measure(loaded, *plan.selections))


def check_calculator(
    model: Any,
    elements: Sequence[str] | None = None,
    *,
    checkpoint: PathLike | None = None,
    python: PathLike | None = None,
    device: str | None = None,
) -> Verdict:
    """Check what users of an ASE calculator rely on, with no data and no baseline.

    The structures are made of `elements`: by default those that the model lists, or else those
    for which it gives an energy. The other arguments are as for `evaluate`.
    """
    settings = _settings_for(model, checkpoint, python, device)
    plan = plan_without_data(settings, _specs_for(model, None))
    with _loaded(model, _with_elements(plan, elements)) as loaded:
        return contract_alone.judge(loaded, settings.root)


def compare(
    result: Result,
    baseline: PathLike | Result | Sequence[Result],
    *,
    tolerances: Mapping[str, float] | None = None,
    limits: Mapping[str, float] | None = None,
    ignore_elements: Sequence[str] = rules.IGNORED_ELEMENTS,
) -> Verdict:
    """The verdict that a pytest run would give.

    `baseline` is a model's name, a baseline or results file, another result, or the results of
    several seeds. `tolerances` and `limits` are keyed as the options are, such as `mape:halogen`.
    """
    if not isinstance(result, Result):
        raise CleavageError(f"`compare` takes what `evaluate` gave, not a {type(result).__name__}.")
    _check_types(str | os.PathLike | Result | Iterable, baseline=baseline)
    _check_types(Mapping | None, tolerances=tolerances, limits=limits)
    _check_types(list | tuple | set, ignore_elements=ignore_elements)
    ignored = elements_in(" ".join(map(str, ignore_elements)))
    run, root, against = result._run, project.find_root(), None
    if isinstance(baseline, str | os.PathLike):
        chosen = choose_baseline(Settings(root=root, rootdir=root, against=_texts(baseline)[0]))
    else:
        seeds = [baseline] if isinstance(baseline, Result) else list(baseline)
        if not seeds or not all(isinstance(seed, Result) for seed in seeds):
            raise CleavageError("A baseline is a name, a path, a Result or a list of them.")
        chosen, runs = Rules(), [seed._run for seed in seeds]
        if len({each.table.digest for each in runs}) > 1:
            raise CleavageError("The seeds of a baseline must be results on the same data.")
        for seed in runs:
            for stray in seed_checks.check(seed, runs, Rules(ignored_elements=ignored)):
                place = runs.index(seed) + 1
                raise CleavageError(f"Seed {place} cannot be in the baseline: {stray}")
        against = ", ".join(dict.fromkeys(each.model for each in runs)), Baseline.of(runs)
    bounds = _bounds(tolerances, "tolerance", run), _bounds(limits, "limit", run)
    chosen = replace(chosen, tolerances=bounds[0], limits=bounds[1], ignored_elements=ignored)
    return Gate(chosen, root).judge(run, against=against)


def _settings_for(
    model: Any, checkpoint: PathLike | None, python: PathLike | None, device: str | None
) -> Settings:
    _check_types(str | os.PathLike | None, checkpoint=checkpoint, python=python)
    _check_types(str | None, device=device)
    is_named = isinstance(model, str)
    if not is_named and not factories.is_model(model):
        given = f"The class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise CleavageError(f"{given} is not an ASE calculator, a model's name or module:factory.")
    if not is_named and (checkpoint or python or device):
        raise CleavageError("A calculator is already loaded: give no checkpoint, python or device.")
    root = project.find_root()
    return Settings(
        root=root,
        rootdir=root,
        models=_texts(model) if is_named else [],
        checkpoints=_texts(checkpoint),
        pythons=_texts(python),
        search_path=[Path.cwd(), root, *_script_folder()],
        device=device or "auto",
    )


def _with_elements(plan: Plan, elements: Sequence[str] | None) -> Plan:
    _check_types(list | tuple | set | None, elements=elements)
    if elements is None:
        return plan
    if not (chosen := elements_in(" ".join(map(str, elements)))):
        raise CleavageError("`elements` names no element.")
    return replace(plan, models=[replace(spec, elements=chosen) for spec in plan.models])


def _check_types(kind: Any, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, kind):
            wanted = " or ".join(each.__name__ for each in get_args(kind) or [kind])
            raise CleavageError(f"`{name}` must be of type {wanted}, not {type(value).__name__}.")


def _bounds(given: Mapping[str, float] | None, kind: rules.Kind, run: Run) -> rules.Bounds:
    texts = [f"{key}={value}" for key, value in (given or {}).items()]
    parsed = [rules.parse(text, kind, [run.suite], {run.table.name: run.suite}) for text in texts]
    for rule in parsed:
        if rule.suite.name != run.suite_name:
            raise CleavageError(f"The {kind} {rule.text} is for the {rule.suite.name} suite.")
    return rules.as_bounds(parsed)


def _texts(value: PathLike | None) -> list[PathSetting]:
    return [] if value is None else [PathSetting(os.fspath(value), Path.cwd())]


def _script_folder() -> list[Path]:
    """A script can import its neighbours, so a factory that it names may be one of them."""
    main = sys.modules["__main__"]
    script = getattr(main, "__file__", None) if getattr(main, "__spec__", None) is None else None
    return [Path(script).resolve().parent] if script else []


def _specs_for(model: Any, name: str | None) -> list[ModelSpec]:
    """One for a calculator object. A model that is named has its own."""
    if isinstance(model, str):
        return []
    name = name or type(model).__name__
    name = registry.factory_name(name) if ":" in name else name
    if not re.fullmatch(r"\w[\w.+=-]*", name):
        raise CleavageError(f"The name {name!r} must have only letters, digits and . + = - _")
    return [ModelSpec(name, name)]


@contextmanager
def _loaded(model: Any, plan: Plan) -> Iterator[LoadedModel]:
    spec, *others = plan.models
    if others:
        raise CleavageError("`checkpoint` names several checkpoints, and a call takes one.")
    if isinstance(model, str):
        loaded = LoadedModel.in_child(spec, plan, *devices.share(plan.device, distributed=False))
        if why := loaded.backend.info.why_cpu:
            print(f"{spec.label} runs on the CPU: {why}", file=sys.stderr)
        with closing(loaded.backend):
            yield loaded
    else:
        with loading.borrow(model, spec, registry.families()) as backend:
            gpus = devices.visible_gpus() if backend.info.device == "cuda" else []
            yield LoadedModel(spec, plan, backend, gpus[0].model if gpus else "cuda", [])
