"""The steps of `init`. Nothing is kept unless all of them have worked."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from pytest_cleavage import suites
from pytest_cleavage.build.crystals import told_apart
from pytest_cleavage.build.results import say
from pytest_cleavage.core import files, project
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.data import loose
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.gate.update import update
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.catalogue.environments import installed_in
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.own_data import importing, pairing, stable, taught
from pytest_cleavage.own_data.ini import Ini
from pytest_cleavage.own_data.teacher import Teacher, best_first, cautions
from pytest_cleavage.report import terminal
from pytest_cleavage.results.baseline_store import BaselineStore
from pytest_cleavage.run import devices
from pytest_cleavage.run.choose_models import choose_models
from pytest_cleavage.run.choose_rules import elements_in
from pytest_cleavage.run.gathering import measure
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.planning import make_plan, plan_without_data
from pytest_cleavage.run.settings import PathSetting, Settings

#: The number of prototypes grows as the cube of this.
MOST_ELEMENTS = 5
FOLDER = "surfaces"


def run(options: argparse.Namespace) -> int:
    settings = _settings(options)
    root, ini = settings.root, Ini.of(settings.root)
    if named := (ini.settings() or {}).get("cleavage_baselines"):
        settings = replace(settings, baselines=root / named.strip())
    spec, *others = choose_models(settings)
    if others:
        raise CleavageError(f"{options.checkpoint} is several checkpoints, and `init` takes one.")
    elements = set(elements_in(options.elements or ""))
    frames = list(loose.read(options.training_set))
    frames = [frame for frame in frames if not elements or frame.given.elements <= elements]
    if options.training_set and not frames:
        raise CleavageError("The training set has no frame of these elements.")
    store = BaselineStore(root, named and named.strip(), spec.built_in)
    with closing((model := _load(spec, settings)).backend):
        elements = _elements(elements, frames, model)
        stem = "-".join(sorted(elements)) if len(elements) <= MOST_ELEMENTS else "own"
        paths = {kind: root / FOLDER / f"{stem}-{kind}.extxyz" for kind in ("imported", "taught")}
        baselines = {p: store.own_path(suites.DEFAULT, p.stem, spec.name) for p in paths.values()}
        _check_absent(*baselines, *baselines.values())
        texts = _sets(elements, frames, spec, settings, options.teacher)
        sets = {paths[kind]: text for kind, text in texts.items() if text}
        written = [*sets, *(baselines[path] for path in sets)]
        wanted = _wanted(options, root, spec, [*_gated_now(ini, store, spec), *sets])
        changed = ini.with_settings(added := ini.lacking(wanted))
        with _removed_on_failure(written):
            _store(sets, model, settings)
    print("\nWrote", *(f"  {os.path.relpath(path)}" for path in written), sep="\n")
    name = os.path.relpath(ini.path)
    if clashing := ini.clashing(wanted):
        _show(
            f"{name} sets {some(clashing)} otherwise, so it is unchanged. Merge in",
            ini.lines(wanted),
        )
    else:
        files.write_text(ini.path, changed.text)
        _show(f"Added to {name}", ini.lines(added))
    print("Then commit these files. `pytest --cleavage` gates the model.")
    return 0


def _settings(options: argparse.Namespace) -> Settings:
    root, here = project.find_root(), Path.cwd()
    return Settings(
        root=root,
        rootdir=root,
        models=[PathSetting(options.model, here)],
        checkpoints=[PathSetting(options.checkpoint, here)] if options.checkpoint else [],
        pythons=[PathSetting(each, here) for each in options.python],
        search_path=[here, root],
        isolate=options.isolate,
        device=options.device,
    )


def _store(sets: Mapping[Path, str], model: LoadedModel, settings: Settings) -> None:
    """The sets, and the model's baseline on each."""
    for path, text in sets.items():
        files.write_text(path, text)
    data = [PathSetting(str(path), settings.root) for path in sets]
    plan = make_plan(replace(settings, data=data, update=True))
    judged = update(Gate(plan.rules, settings.root), [measure(model, s) for s in plan.selections])
    print(terminal.summary_text(judged))
    if not all(verdict.passed for _, verdict in judged):
        raise CleavageError(f"{model.spec.label} cannot be a baseline yet, so nothing was kept.")


def _load(spec: ModelSpec, settings: Settings) -> LoadedModel:
    plan = plan_without_data(settings, [spec])
    share = devices.share(plan.device, distributed=False)
    return LoadedModel.in_child(spec, plan, *share, show=lambda line: say(line[:200]), quiet=True)


def _elements(named: set[str], frames: Sequence[loose.Frame], model: LoadedModel) -> set[str]:
    known = model.backend.info.elements
    elements = set().union(*(frame.given.elements for frame in frames)) or named or set(known or ())
    if not elements or (not frames and len(elements) > MOST_ELEMENTS):
        raise CleavageError(
            f"Name up to {MOST_ELEMENTS} elements with --elements, or give --training-set."
        )
    if known and (lacked := sorted(elements - known)):
        raise CleavageError(f"{model.spec.label} lacks {some(lacked)}.")
    return elements


def _check_absent(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise CleavageError(
                f"{path} exists, and `init` overwrites nothing. Move it away first."
            )


def _sets(
    elements: set[str],
    frames: Sequence[loose.Frame],
    student: ModelSpec,
    settings: Settings,
    named: str | None,
) -> dict[str, str]:
    """The user's slabs and the teacher's stay apart, so that no metric mixes them."""
    paired = pairing.pair(frames)
    if paired.pairs:
        say("\n".join(["From the training set:", *importing.account(paired)]))
    taken = [
        (pair.material.crystal.formula, pair.material.crystal.space_group, pair.plane.miller)
        for pairs in paired.pairs.values()
        for pair in pairs
    ]
    rows: dict[str, list[str]] = {}
    with _teacher(named, student, elements, settings, needed=not taken) as teacher:
        if teacher:
            crystals = stable.behind(frames, teacher) if frames else []
            if not (crystals or taken) and len(elements) <= MOST_ELEMENTS:
                crystals = stable.of_elements(elements, teacher)
            by_name = told_apart([(each.formula, each) for each in crystals])
            if rows := taught.rows(by_name, taken, teacher):
                say(f"Model-labelled, by {teacher.spec.label}:")
                for name, own in rows.items():
                    say(f"  {name}, space group {by_name[name].space_group}: {len(own)} slabs")
                say("\n".join(cautions(teacher.spec, student, elements)))
    if not (rows or taken):
        raise CleavageError(
            f"No crystal of {some(sorted(elements))} was found to cut. Give your own to "
            "`pytest-cleavage build`."
        )
    return {"imported": importing.as_text(paired), "taught": "".join(map("".join, rows.values()))}


@contextmanager
def _teacher(
    named: str | None, student: ModelSpec, elements: set[str], settings: Settings, needed: bool
) -> Iterator[Teacher | None]:
    for spec in _teachers(named, student, settings):
        try:
            loaded = _load(spec, settings)
        except CleavageError as error:
            if named:
                raise
            say(f"Trying the next teacher. {str(error).splitlines()[0][:200]}")
            continue
        with closing(loaded.backend):
            if lacked := sorted(elements - (loaded.backend.info.elements or elements)):
                if named:
                    raise CleavageError(f"The teacher {spec.label} lacks {some(lacked)}.")
                continue
            yield Teacher(spec, loaded.backend)
            return
    advice = "No teacher is installed. Name one with --teacher, or run `pip install sevenn`."
    if needed:
        raise CleavageError(advice)
    say(f"Only the training set's own slabs are used. {advice}")
    yield None


def _teachers(named: str | None, student: ModelSpec, settings: Settings) -> Iterator[ModelSpec]:
    """An interpreter that is named for no model is the student's, and is tried second."""
    known, here = registry.known_models(settings.root), Path.cwd()
    by_name = [each for each in settings.pythons if "=" in each.text]
    for name in [named] if named else [spec.name for spec in best_first(known.values())]:
        for pythons in (by_name, settings.pythons):
            (spec,) = choose_models(
                replace(settings, models=[PathSetting(name, here)], checkpoints=[], pythons=pythons)
            )
            family = registry.families().get(spec.family or "")
            if not family or family.module in installed_in(
                spec.python or sys.executable, settings.root
            ):
                break
        else:
            if not named:
                continue
        if named or (spec.name, spec.checkpoint) != (student.name, student.checkpoint):
            yield spec


def _gated_now(ini: Ini, store: BaselineStore, spec: ModelSpec) -> list[str]:
    """The embedded set that the project is gating, which naming another would turn off."""
    own = [d for d in ("wide", "core") if store.own_path(suites.DEFAULT, d, spec.name).exists()]
    is_gating = "cleavage_models" in (ini.settings() or {})
    return own or ["wide"] * bool(is_gating and store.find(suites.DEFAULT, "wide", spec.name))


def _wanted(
    options: argparse.Namespace, root: Path, spec: ModelSpec, data: Sequence[Path | str]
) -> dict[str, list[str]]:
    """The settings. A path within the project is given from its root."""

    def relative(path: str | Path) -> str:
        whole = Path(os.path.normpath(Path(path).expanduser().absolute()))
        return str(whole.relative_to(root) if whole.is_relative_to(root) else whole)

    source, _, factory = options.model.rpartition(":")
    model = f"{relative(source)}:{factory}" if source.endswith(".py") else options.model
    wanted = {
        "cleavage_models": [model],
        "cleavage_checkpoint": [relative(options.checkpoint)] if options.checkpoint else [],
        "cleavage_python": [relative(spec.python)] if options.python and spec.python else [],
        "cleavage_isolate": ["true"] * options.isolate,
        "cleavage_data": [each if isinstance(each, str) else relative(each) for each in data],
    }
    return {key: own for key, own in wanted.items() if own}


@contextmanager
def _removed_on_failure(paths: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for path in paths:
            path.unlink(missing_ok=True)
        raise


def _show(heading: str, lines: Collection[str]) -> None:
    if lines:
        print(heading, *(f"  {line}" for line in lines), sep="\n")
