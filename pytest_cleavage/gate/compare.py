"""Hold a run's numbers against a baseline's, a published row's, or fixed limits."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pytest_cleavage.data.dataset import Table
from pytest_cleavage.engine import probes
from pytest_cleavage.errors import some
from pytest_cleavage.gate import published
from pytest_cleavage.gate.baseline import Baseline, rounded
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Verdict
from pytest_cleavage.suites.base import Metrics, Suite

_EPSILON = 1e-9  # One material in twenty is 5 points, whatever the last bit says.


def with_baseline(
    run: Run, baseline: Baseline, given: Mapping[str, float], verdict: Verdict
) -> None:
    suite = run.suite
    if baseline.digest != run.table.digest:
        verdict.problems.append(
            f"the data changed since the baseline was made (digest {baseline.digest[:12]} → "
            f"{run.table.digest[:12]}); if that is meant, run with --cleavage-update"
        )
        return
    for name, deviation in run.measured.probes.items():
        if probes.holds(baseline.probes.get(name)) and not probes.holds(deviation):
            verdict.problems.append(f"{probes.explain(name, deviation)}; it held in the baseline")
    table, new = run.scored
    old = table.values(baseline.predictions)
    shared = np.isfinite(old)
    _check_coverage(run, table.take(~shared), baseline, verdict)
    if not shared.any():
        if len(table) and not verdict.problems:
            verdict.problems.append(f"the run and the baseline share no {suite.noun}")
        return
    table, old, new = table.take(shared), old[shared], new[shared]
    before = suite.score(table, old)
    verdict.baseline_predictions = dict(zip(table.ids, old.tolist(), strict=True))
    verdict.baseline_metrics = rounded(before)
    verdict.changes = _changes(before, suite.score(table, new))
    intervals, verdict.change_intervals = suite.intervals(table, new, old)
    if shared.all():
        verdict.intervals = intervals
    for key, tolerance in _tolerances(suite, table, given).items():
        if key.partition(":")[0] in suite.metrics:
            was = _value(suite, table, key, lambda rows, mask: suite.score(rows, old[mask]))
            now = _value(
                suite, table, key, lambda rows, mask: suite.gated_score(rows, old[mask], new[mask])
            )
            verdict.problems += _worsened(suite, key, was, now, tolerance, key in given)
    verdict.problems += suite.regressions(table, old, new, {**suite.tolerances, **given})
    drift = float(abs(new - old).max())
    if drift > given.get("drift", np.inf) + _EPSILON:
        verdict.problems.append(
            f"drift: a {suite.noun} moved by {drift:.4g} {suite.unit} "
            f"(tolerance {given['drift']:g})"
        )
    if verdict.problems and drift > 0:
        verdict.details += [_moved_most(suite, table, old, new), *suite.details(table, old, new)]
    if baseline.provenance.get("weights") != run.measured.provenance.get("weights"):
        verdict.notes.append("the weights are not those of the baseline")


def with_published(
    run: Run, row: dict[str, Any], given: Mapping[str, float], verdict: Verdict
) -> None:
    suite, (table, values) = run.suite, run.scored
    if not len(table):
        return
    verdict.baseline_metrics = {name: row[name] for name in suite.metrics}
    verdict.changes = _changes(verdict.baseline_metrics, suite.score(table, values))
    for key, tolerance in _tolerances(suite, table, given).items():
        if key in suite.metrics:
            tolerance += published.slack(key, row, table if run.sample else None)
            now = verdict.metrics[key]
            verdict.problems += _worsened(suite, key, row[key], now, tolerance, key in given)
        elif key in given:
            verdict.problems.append(f"{key} needs a measured baseline: Table 2 has no predictions")


def with_limits(run: Run, limits: Mapping[str, float], verdict: Verdict) -> None:
    suite, (table, new) = run.suite, run.scored
    old = table.values(verdict.baseline_predictions)
    old = np.where(np.isfinite(old), old, new)
    for key, limit in limits.items():
        metric = suite.metrics[key.partition(":")[0]]
        value = _value(
            suite, table, key, lambda rows, mask: suite.gated_score(rows, old[mask], new[mask])
        )
        if value is None:
            verdict.problems.append(f"{key} has a limit, but no value in this run")
        elif metric.badness(value) > metric.badness(limit) + _EPSILON:
            verdict.problems.append(f"{key} is {metric.quantity(value)}, past its limit {limit:g}")


def _check_coverage(run: Run, uncovered: Table, baseline: Baseline, verdict: Verdict) -> None:
    """Rows that the baseline has no value for are excused only if it lacked their elements."""
    groups = run.table.group_numbers
    lacked = np.zeros(len(run.table), bool)
    if baseline.lacking:
        lacked[:] = [not set(e.split()).isdisjoint(baseline.lacking) for e in run.table["elements"]]
    excused = np.isin(uncovered["group"], run.table["group"][np.isin(groups, groups[lacked])])
    if excused.any():
        verdict.notes.append(
            f"not compared: {excused.sum():,} {run.suite.noun}s with elements that the baseline "
            f"lacked ({some(baseline.lacking, 10)})"
        )
    if not excused.all():
        sampled = f"; it was made with --cleavage-sample={baseline.sample}" * bool(baseline.sample)
        verdict.problems.append(
            f"the baseline has no value for {some(uncovered['id'][~excused].tolist(), 3)}{sampled}"
        )


def _tolerances(suite: Suite, table: Table, given: Mapping[str, float]) -> dict[str, float]:
    defaults = {
        name: max(tolerance, suite.least_tolerance(name, table))
        for name, tolerance in suite.tolerances.items()
    }
    return defaults | dict(given)


def _value(
    suite: Suite, table: Table, key: str, score: Callable[[Table, np.ndarray], Metrics]
) -> float | None:
    """The value of `metric` or `metric:slice`."""
    metric, _, where = key.partition(":")
    if not len(table):
        return None
    mask = suite.slices(table).get(where) if where else np.ones(len(table), bool)
    return None if mask is None else score(table.take(mask), mask)[metric]


def _worsened(
    suite: Suite, key: str, old: float | None, new: float | None, tolerance: float, asked: bool
) -> list[str]:
    if old is None or new is None:
        return [f"{key} has a tolerance, but no value in this run"] if asked else []
    metric = suite.metrics[key.partition(":")[0]]
    worse = metric.badness(new) - metric.badness(old)
    if worse <= tolerance + _EPSILON:
        return []
    return [
        f"{key} went from {metric.quantity(old)} to {metric.quantity(new)}: "
        f"{worse:.3g} worse, tolerance {tolerance:.3g}"
    ]


def _changes(old: Metrics, new: Metrics) -> Metrics:
    pairs = {name: (old[name], value) for name, value in new.items()}
    return rounded(
        {name: None if a is None or b is None else b - a for name, (a, b) in pairs.items()}
    )


def movers(old: np.ndarray, new: np.ndarray, most: int) -> list[int]:
    """The rows that moved most."""
    order = np.argsort(-abs(new - old), kind="stable")[:most].tolist()
    return [row for row in order if old[row] != new[row]]


def _moved_most(suite: Suite, table: Table, old: np.ndarray, new: np.ndarray) -> str:
    lines = [f"{suite.noun}s that moved most, in {suite.unit}:"]
    for row in movers(old, new, 5):
        reference = table["reference"][row]
        truth = f" (DFT {reference:.2f})" if np.isfinite(reference) else ""
        lines.append(f"  {table.ids[row]}  {old[row]:.2f} → {new[row]:.2f}{truth}")
    return "\n".join(lines)
