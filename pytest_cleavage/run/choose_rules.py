"""From the settings to the gate's rules. One that could not be applied is refused at once."""

import os
from collections.abc import Sequence
from dataclasses import replace

from ase.data import atomic_numbers

from pytest_cleavage import suites
from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.results import force_error, rules
from pytest_cleavage.results.baseline_store import BaselineStore
from pytest_cleavage.results.rules import Kind, Rule, Rules
from pytest_cleavage.run.plan import Selection
from pytest_cleavage.run.settings import PathSetting, Settings


def choose_baseline(settings: Settings) -> Rules:
    """The rules that say what to compare with."""
    relative = BaselineStore(settings.rootdir).relative
    chosen = Rules(baselines=relative(settings.baselines) if settings.baselines else None)
    if settings.ignored_elements is not None:
        chosen = replace(chosen, ignored_elements=elements_in(settings.ignored_elements))
    if settings.rank:
        return replace(chosen, rank=True)
    if settings.against is None:
        return chosen
    text, path = settings.against.text, settings.against.path
    if path.is_file():
        return replace(chosen, against_file=relative(path))
    if ":" in text:
        return replace(chosen, against_model=registry.factory_name(text))
    if text.endswith(".json") or os.sep in text:
        raise CleavageError(f"--cleavage-against: there is no file {path}.")
    known = registry.known_models(settings.root)
    if spec := registry.find(text, known):
        return replace(chosen, against_model=spec.name)
    stored = BaselineStore(settings.rootdir, chosen.baselines).models()
    if text not in stored:
        raise CleavageError(
            f"--cleavage-against: unknown model {text!r}. {nearest(text, {*known, *stored})}"
        )
    return replace(chosen, against_model=text)


def elements_in(text: str) -> list[str]:
    symbols = [word for word in text.replace(",", " ").title().split() if word != "None"]
    for symbol in symbols:
        if symbol not in atomic_numbers:
            raise CleavageError(f"{symbol!r} is not an element.")
    return symbols


def add_bounds(
    chosen: Rules, settings: Settings, selections: Sequence[Selection]
) -> tuple[Rules, list[str]]:
    """With the tolerances and limits. The notes list those that the command line set aside."""
    bounds, notes = {}, []
    texts: dict[Kind, Sequence[PathSetting]] = {
        "tolerance": settings.tolerances,
        "limit": settings.limits,
    }
    running = list(dict.fromkeys(selection.suite for selection in selections))
    in_ini = suites.expand(settings.ini_suites or [suites.DEFAULT])
    sets = {selection.table.name: selection.suite for selection in reversed(selections)}
    for kind in texts:
        kept = []
        for text, _, from_ini in texts[kind]:
            rule = rules.parse(text, kind, [*in_ini, *running] if from_ini else running, sets)
            if settings.rank:
                notes.append(f"the ini file's {kind} {text} is not applied to a ranking")
            elif from_ini and rule.suite in in_ini and rule.suite not in running:
                why = f"--cleavage-suite leaves out {rule.suite.name}"
                notes.append(f"the ini file's {kind} {text} is not applied: {why}")
            else:
                _check(rule, kind, selections)
                kept.append(rule)
        bounds[kind] = rules.as_bounds(kept)
    return replace(chosen, tolerances=bounds["tolerance"], limits=bounds["limit"]), notes


def _check(rule: Rule, kind: Kind, selections: Sequence[Selection]) -> None:
    suite, (name, _, where) = rule.suite, rule.key.partition(":")
    own = [s for s in selections if s.suite is suite and rule.data in (None, s.table.name)]
    if not own:
        raise CleavageError(
            f"The {kind} {rule.text} is for the {suite.name} suite, which is not running. "
            "Add the suite, or drop the rule."
        )
    for selection in own:
        table, why = selection.table, None
        if ":" in rule.key and where not in (known := suite.slices(table)):
            why = f"it has no {suite.noun} in the slice {where!r}. {nearest(where, known)}"
        elif name == force_error.NAME and not selection.dataset.has_forces.any():
            why = "it has no ref_forces."
        elif name in suite.checks and (unchecked := suite.why_unchecked(name, table)):
            why = f"{unchecked}."
        if why:
            advice = f" For one set only, write DATA.{rule.text}." if len(own) > 1 else ""
            raise CleavageError(
                f"The {kind} {rule.text} cannot be applied to {table.name}: {why}{advice}"
            )
