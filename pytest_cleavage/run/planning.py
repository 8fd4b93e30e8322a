"""Turn the settings into a plan, refusing at once whatever cannot work."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.run.choose_data import choose_data
from pytest_cleavage.run.choose_models import choose_models
from pytest_cleavage.run.choose_rules import add_bounds, choose_baseline
from pytest_cleavage.run.gathering import empty_run
from pytest_cleavage.run.plan import Plan, Selection
from pytest_cleavage.run.settings import Settings


def make_plan(settings: Settings, models: Sequence[ModelSpec] = ()) -> Plan:
    """`models` stand in for those that the settings name."""
    plan = plan_without_data(settings, models)
    models, rules = plan.models, choose_baseline(settings)
    selections = choose_data(settings, models, Gate(rules, settings.rootdir))
    if not settings.update:
        gate = Gate(rules, settings.rootdir)
        selections = [_with_audited(each, models, gate) for each in selections]
    rules, notes = add_bounds(rules, settings, selections)
    return replace(plan, selections=selections, rules=rules, notes=notes)


def plan_without_data(settings: Settings, models: Sequence[ModelSpec] = ()) -> Plan:
    if not (settings.timeout > 0 and math.isfinite(settings.timeout)):
        raise CleavageError("--cleavage-timeout must be a number of seconds above 0.")
    return Plan(
        models=list(models or choose_models(settings)),
        selections=[],
        rules=Rules(),
        plain=settings.plain,
        isolate=settings.isolate,
        device=settings.device,
        timeout=settings.timeout,
        search_path=list(dict.fromkeys(map(str, settings.search_path))),
    )


def _with_audited(selection: Selection, models: Sequence[ModelSpec], gate: Gate) -> Selection:
    runs = [empty_run(model, selection) for model in {m.name: m for m in models}.values()]
    names = {name for run in runs for name in gate.audited_before(run)}
    return replace(selection, also_audited=sorted(names))
