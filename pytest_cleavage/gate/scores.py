"""The metrics of a run and of its baseline on the rows that they share, and their intervals.

The intervals come from resampling materials. They are shown, and decide nothing.
"""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.results import force_error
from pytest_cleavage.results.run import Run, rounded
from pytest_cleavage.results.verdict import Intervals
from pytest_cleavage.suites.base import Suite
from pytest_cleavage.suites.metric import Metrics

Draws = Mapping[str, np.ndarray]


def mask_of(suite: Suite, table: Table, where: str) -> np.ndarray | None:
    return suite.slices(table).get(where) if where else np.ones(len(table), bool)


def on_slice(comparison: Comparison, mask: np.ndarray) -> tuple[list[Metrics], Metrics]:
    """Each seed's metrics, and the run's as the gate sees them."""
    suite, table, olds = comparison.run.suite, comparison.table.take(mask), comparison.olds[:, mask]
    seeds = zip((each.take(mask) for each in comparison.old_tables), olds, strict=True)
    return (
        [suite.score(*seed) | _force_score(comparison, i) for i, seed in enumerate(seeds, 1)],
        suite.gated_score(table, olds[0], comparison.new[mask]) | _force_score(comparison, 0),
    )


def side_by_side(comparison: Comparison) -> dict[str, Any]:
    """As the fields of a verdict."""
    suite, table = comparison.run.suite, comparison.table
    before = mean(on_slice(comparison, np.ones(len(table), bool))[0])
    now = suite.score(table, comparison.new) | _force_score(comparison, 0)
    tables, values = [table, *comparison.old_tables], [comparison.new, *comparison.olds]
    sides = zip(tables, values, comparison.force_errors, strict=True)
    new, *olds = (_draws(suite, *side) for side in sides)
    moves = {name: new[name] - np.mean([old[name] for old in olds], axis=0) for name in new}
    return {
        "baseline_predictions": dict(zip(table.ids, comparison.change.old.tolist(), strict=True)),
        "baseline_metrics": rounded(before),
        "changes": changes(before, now),
        "change_intervals": _intervals(moves),
        "intervals": _intervals(new) if table is comparison.run.scored[0] else {},
    }


def own_intervals(run: Run) -> Intervals:
    errors = force_error.by_structure(run.measured.audit, run.measured.scored_forces)
    return _intervals(_draws(run.suite, *run.scored, list(errors.values())))


def _force_score(comparison: Comparison, side: int) -> Metrics:
    errors = comparison.force_errors[side]
    return {force_error.NAME: force_error.mean(errors)} if errors else {}


def mean(seeds: Sequence[Metrics]) -> Metrics:
    values: dict[str, list[Any]] = {name: [each[name] for each in seeds] for name in seeds[0]}
    return {name: None if None in x else statistics.mean(x) for name, x in values.items()}


def changes(old: Metrics, new: Metrics) -> Metrics:
    pairs = {name: (old.get(name), value) for name, value in new.items()}
    return rounded({n: None if a is None or b is None else b - a for n, (a, b) in pairs.items()})


def _draws(
    suite: Suite, table: Table, values: np.ndarray, errors: list[force_error.Errors]
) -> Draws:
    forces = force_error.resample(errors)
    return {
        **suite.resample(table, values),
        **({} if forces is None else {force_error.NAME: forces}),
    }


def _intervals(draws: Draws) -> Intervals:
    return {
        name: (np.nanpercentile(values, [2.5, 97.5]).round(4) + 0).tolist()
        for name, values in draws.items()
        if not np.isnan(values).all()
    }
