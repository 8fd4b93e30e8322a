"""Turn the options into a plan and rules, refusing at once whatever cannot work."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_cleavage import suites
from pytest_cleavage.data import units
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.errors import CleavageError, nearest
from pytest_cleavage.gate import published
from pytest_cleavage.gate.baseline import Shelves
from pytest_cleavage.gate.rules import Bounds, Rules, add_bounds
from pytest_cleavage.models import registry
from pytest_cleavage.models.checkpoints import with_checkpoints
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.plugin.options import OPTIONS, Settings
from pytest_cleavage.plugin.plan import Plan, Selection
from pytest_cleavage.suites.base import Suite

DEFAULT_TIMEOUT = 300.0


def make_plan(settings: Settings, config: pytest.Config, rules: Rules) -> Plan:
    root = config.rootpath
    models = _models(settings, root)
    if settings["update"]:
        for other in ("part", "against"):
            if settings.given(other):
                raise CleavageError(f"--cleavage-update cannot go with --cleavage-{other}.")
        if len({model.name for model in models}) < len(models):
            raise CleavageError(
                "Several checkpoints cannot all be the baseline. Run without --cleavage-update, "
                "then `pytest-cleavage accept --model=LABEL`."
            )
    timeout = DEFAULT_TIMEOUT if settings["timeout"] is None else settings["timeout"]
    if not (timeout > 0 and math.isfinite(timeout)):
        raise CleavageError("--cleavage-timeout must be a number of seconds above 0.")
    if settings["sample"] is not None and settings["sample"] < 1:
        raise CleavageError("--cleavage-sample must be 1 or more.")
    part = _part(settings)
    sources = _sources(settings, _default_data(models, rules, root))
    folders = [*config.getini("pythonpath"), config.invocation_params.dir, root]
    return Plan(
        models=models,
        selections=[_select(*each, settings["sample"], part) for each in sources.items()],
        only=bool(settings["only"]),
        plain=bool(settings["plain"]),
        isolate=bool(settings["isolate"]),
        device=settings["device"] or "auto",
        timeout=timeout,
        search_path=list(dict.fromkeys(map(str, folders))),
    )


def make_rules(settings: Settings, root: Path) -> Rules:
    # An unset shell variable must not quietly mean the default, which is another gate.
    for name, option in OPTIONS.items():
        given = settings.given(name)
        if given == "" or (option.kind == "linelist" and "" in (given or [])):
            raise CleavageError(f"--cleavage-{name} was given no value.")
    shelves = Shelves(root)
    folder = settings.path("baselines")
    rules = Rules(
        _bounds(settings, "tolerance"),
        _bounds(settings, "limit"),
        baselines=shelves.relative(folder) if folder else None,
    )
    against, file = settings["against"], settings.path("against")
    if not file:
        return rules
    if file.is_file():
        return replace(rules, against_file=shelves.relative(file))
    if ":" in against:
        return replace(rules, against_model=registry.factory_name(against))
    if against.endswith(".json") or os.sep in against:
        raise CleavageError(f"--cleavage-against: there is no file {file}.")
    known = registry.known_models(root)
    if spec := registry.find(against, known):
        return replace(rules, against_model=spec.name)
    stored = {p.stem for f in Shelves(root, rules.baselines).folders for p in f.glob("*/*/*.json")}
    if against not in stored:
        raise CleavageError(
            f"--cleavage-against: unknown model {against!r}. {nearest(against, {*known, *stored})}"
        )
    return replace(rules, against_model=against)


def _listed(values: list[str] | None) -> list[str]:
    return [item.strip() for value in values or [] for item in value.split(",") if item.strip()]


def _suites(settings: Settings) -> list[Suite]:
    return suites.expand(_listed(settings["suite"]) or ["cleavage"])


def _bounds(settings: Settings, name: str) -> Bounds:
    """The ini file's, which hold whichever suites run, and then the command line's."""
    bounds: Bounds = {}
    if in_ini := _listed(settings.ini(name)):
        add_bounds(bounds, in_ini, suites.expand(["all"]), tolerance=name == "tolerance")
    add_bounds(bounds, _listed(settings.given(name)), _suites(settings), name == "tolerance")
    return bounds


def _models(settings: Settings, root: Path) -> list[ModelSpec]:
    known = registry.known_models(root)
    models: dict[str, ModelSpec] = {}
    for text in _listed(settings["model"]):
        spec = registry.resolve(text, known, settings.folder("model"))
        if models.setdefault(spec.name, spec) != spec:
            raise CleavageError(f"Two models would share the baseline {spec.name}: rename one.")
    if not models:
        raise CleavageError(
            "Name a model with --cleavage-model, or cleavage_models in the ini file."
        )
    specs = [_with_python(spec, settings, root, known) for spec in models.values()]
    if not settings["checkpoint"]:
        return specs
    if len(specs) > 1:
        raise CleavageError(f"--cleavage-checkpoint needs one model, not {len(specs)}.")
    return with_checkpoints(specs[0], settings["checkpoint"], settings.folder("checkpoint"))


def _with_python(
    spec: ModelSpec, settings: Settings, root: Path, known: dict[str, ModelSpec]
) -> ModelSpec:
    """The interpreter named for the model, for its family, in its table, or for all."""
    named: dict[str | None, str] = {}
    for text in settings["python"] or []:
        name, equals, path = text.partition("=")
        if not equals or os.sep in name:
            name, path = "", text
        elif name not in registry.families():
            name = registry.resolve(name, known, settings.folder("model")).name
        named[name] = path
    path = named.get(spec.name) or named.get(spec.family) or ""
    if spec.python and not path:
        return replace(spec, python=registry.interpreter(spec.python, root))
    path = path or named.get("", "")
    return (
        replace(spec, python=registry.interpreter(path, settings.folder("python")))
        if path
        else spec
    )


def _part(settings: Settings) -> list[int] | None:
    if settings["part"] is None:
        return None
    found = re.fullmatch(r"\s*([0-9]+)\s*/\s*([0-9]+)\s*", settings["part"])
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise CleavageError(f"--cleavage-part={settings['part']} must be I/N, with I from 1 to N.")
    if not settings["json"]:
        raise CleavageError("--cleavage-part needs --cleavage-json=PATH, for `merge` to read.")
    return [int(found[1]), int(found[2])]


def _default_data(models: list[ModelSpec], rules: Rules, root: Path) -> str:
    shelves = Shelves(root, rules.baselines)

    def only_on_paper(name: str) -> bool:
        in_table = name in published.rows() and not rules.baselines
        on_paper = in_table or shelves.find("cleavage", "paper", name)
        return bool(on_paper) and not shelves.find("cleavage", "core", name)

    names = [rules.against_model or model.name for model in models]
    return "paper" if all(map(only_on_paper, names)) else "core"


def _sources(settings: Settings, default: str) -> dict[Suite, Source]:
    chosen = _suites(settings)
    sources = {suite: Source(suite.default_data) for suite in chosen}
    first, data = chosen[0], settings["data"]
    if first.name == "cleavage":
        try:
            unit = units.parse(settings["unit"]) if settings["unit"] else None
        except ValueError as error:
            raise CleavageError(f"--cleavage-unit: {error}.") from None
        if data and data.lower() not in ("core", "paper"):
            sources[first] = Source(
                str(settings.path("data")), unit, bool(settings["drop-hubbard"])
            )
        else:
            sources[first] = Source((data or default).lower())
    elif settings.given("data"):  # The ini file's is the cleavage suite's.
        if first.name != "adsorption":
            raise CleavageError(f"The {first.name} suite takes no --cleavage-data.")
        if data != first.default_data:
            sources[first] = Source(str(settings.path("data")))
    elif data and _listed(settings.ini("suite")) == ["adsorption"]:
        sources[first] = Source(str(settings.path("data")))
    return sources


def _select(suite: Suite, source: Source, size: int | None, part: list[int] | None) -> Selection:
    dataset = suite.open(source)
    if suite.name != "cleavage" or (size and size >= len(dataset.table.groups)):
        size = None
    return Selection(suite.name, source, str(dataset.folder), dataset.table.digest, size, part)
