"""The bounds of a run that has not been made: those of its baseline, held against itself."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.engine import audit
from pytest_cleavage.gate import bounds
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.run import Measured, Run
from pytest_cleavage.run.gathering import empty_run
from pytest_cleavage.run.plan import Plan, Selection


def lines(plan: Plan, rootdir: Path) -> Iterator[str]:
    gate = Gate(plan.rules, rootdir)
    for selection in plan.selections:
        for model in {model.name: model for model in plan.models}.values():
            run = empty_run(model, selection)
            if not (stored := gate.stored_baseline(run)):
                raise CleavageError(f"There is no baseline for {run.title}, so it has no bounds.")
            path, baseline = stored
            yield f"{run.title}, with new weights, against {gate.store(True).show(path)}:"
            for watch in gate.check(_as_run(run, selection, baseline), baseline)[1]:
                for place in np.flatnonzero(np.isfinite(watch.allowed)).tolist():
                    label = watch.shown_as.label.format(watch.subjects[place])
                    old = watch.shown_as.quantity(watch.old[place])
                    yield f"  {watch.what}: {label} is {old}; {bounds.limit(watch, place)}"
    yield f"elements with no bounds: {', '.join(plan.rules.ignored_elements) or 'none'}"


def _as_run(run: Run, selection: Selection, baseline: Baseline) -> Run:
    """With no weights, so that they count as new."""
    rattled = selection.suite.rattled(selection.source)
    items = audit.items(selection.dataset, rattled, None, selection.also_audited)
    measured = Measured(
        predictions=baseline.predictions,
        bulk_energies=baseline.bulk_energies,
        relaxations=baseline.relaxations,
        trajectories=baseline.trajectories,
        audit=baseline.audit,
        reference_forces=audit.reference_forces(items),
        model_labelled=[name for name, each in rattled.items() if each.is_model_labelled],
    )
    return replace(run, measured=measured)
