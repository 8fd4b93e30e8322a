"""Is a metric worse by more than its tolerance and by more than chance, or past a limit?"""

import functools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_cleavage.core.finding import Finding, failure, note, status_of
from pytest_cleavage.core.table import Table
from pytest_cleavage.gate import force_error
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.gate.run import Run, rounded
from pytest_cleavage.gate.verdict import Intervals, Verdict
from pytest_cleavage.suites.base import Published, Suite
from pytest_cleavage.suites.change import seed_allowance
from pytest_cleavage.suites.metric import Metric, Metrics

Draws = Mapping[str, np.ndarray]
#: A metric is clearly better once it has gained this many times what it may lose.
_CLEARLY = 1.5


def against_baseline(comparison: Comparison, verdict: Verdict) -> Iterator[Finding]:
    """Also fills in the verdict's old metrics, changes and intervals."""
    run, table = comparison.run, comparison.table
    scores = functools.cache(functools.partial(_scores, comparison))
    before, _ = scores("")
    draws, changes = _resampled(comparison)
    verdict.baseline_metrics = rounded(_mean(before))
    now = run.suite.score(*comparison.as_measured) | _force_score(comparison, 0)
    verdict.changes = _changes(_mean(before), now)
    verdict.change_intervals = _intervals(changes)
    if table is run.scored[0]:
        verdict.intervals = _intervals(draws)
    for key, tolerance in (_defaults(run, table) | dict(comparison.given)).items():
        name, _, where = key.partition(":")
        if name not in run.metric_types:
            continue
        metric, (olds, gated) = run.metric_types[name], scores(where)
        old, value = metric.judged(name, _mean(olds)), metric.judged(name, gated)
        if old is None or value is None:
            continue
        chance = 0.0
        if key not in comparison.given and not comparison.same_weights:
            chance = _chance([each[name] for each in olds], value, changes.get(name))
        yield _worsening(metric, key, old, value, tolerance, chance)


def against_published(
    run: Run,
    published: Published,
    row: Mapping[str, Any],
    given: Mapping[str, float],
    verdict: Verdict,
) -> Iterator[Finding]:
    table, metrics = run.scored[0], run.suite.metrics
    if not len(table):
        return
    verdict.baseline_metrics = {name: row.get(name) for name in metrics}
    verdict.changes = _changes(verdict.baseline_metrics, run.metrics)
    for key, tolerance in (_defaults(run, table) | dict(given)).items():
        sides = (verdict.baseline_metrics, run.metrics)
        old, new = (metrics[key].judged(key, s) if key in metrics else None for s in sides)
        if old is not None and new is not None:
            slack = published.slack(key, row, table if run.sample else None)
            found = _worsening(metrics[key], key, old, new, tolerance + slack, 0)
            if found.status == "failed" and key in published.unconfirmed and key not in given:
                why = f"this is no failure, since {published.title} may count it by another rule"
                found = replace(found, status="note", message=f"{found.message}; {why}")
            yield found
        elif key in given and key not in metrics and key != "repeat":
            why = f"{published.title} has no predictions"
            yield failure(key, f"{key} needs a measured baseline: {why}")


def against_limits(run: Run, limits: Mapping[str, float], verdict: Verdict) -> Iterator[Finding]:
    table, new = run.scored
    old = table.values(verdict.baseline_predictions)
    old = np.where(np.isfinite(old), old, new)

    @functools.cache
    def score(where: str) -> Metrics:
        if (mask := _mask(run.suite, table, where)) is None:
            return {}
        return run.metrics | run.suite.gated_score(table.take(mask), old[mask], new[mask])

    for key, limit in limits.items():
        name, _, where = key.partition(":")
        metric = run.metric_types.get(name)
        if metric is None or (value := metric.judged(name, score(where))) is None:
            yield failure(key, f"{key} has a limit, but no value in this run")
            continue
        status = status_of(metric.badness(value), metric.badness(limit))
        side = "past" if status == "failed" else "within"
        message = f"{_named(metric, key)} is {metric.quantity(value)}, {side} its limit {limit:g}"
        yield Finding(key, status, message, new=value, bound=limit)


def own_intervals(run: Run) -> Intervals:
    errors = force_error.by_structure(run.measured.audit, run.measured.scored_forces)
    return _intervals(_draws(run.suite, *run.scored, list(errors.values())))


def _defaults(run: Run, table: Table) -> dict[str, float]:
    return {
        name: max(metric.tolerance, run.suite.least_tolerance(name, table))
        for name, metric in run.metric_types.items()
        if metric.tolerance is not None
    }


def _mask(suite: Suite, table: Table, where: str) -> np.ndarray | None:
    return suite.slices(table).get(where) if where else np.ones(len(table), bool)


def _scores(comparison: Comparison, where: str) -> tuple[list[Metrics], Metrics]:
    """Each seed's metrics on a slice, and the run's as the gate sees them."""
    suite = comparison.run.suite
    if (mask := _mask(suite, comparison.table, where)) is None:
        return [{}], {}
    table, olds = comparison.table.take(mask), comparison.olds[:, mask]
    seeds = zip((each.take(mask) for each in comparison.old_tables), olds, strict=True)
    return (
        [suite.score(*seed) | _force_score(comparison, i) for i, seed in enumerate(seeds, 1)],
        suite.gated_score(table, olds[0], comparison.new[mask]) | _force_score(comparison, 0),
    )


def _force_score(comparison: Comparison, side: int) -> Metrics:
    errors = comparison.force_errors[side]
    return {force_error.NAME: force_error.mean(errors)} if errors else {}


def _mean(seeds: Sequence[Metrics]) -> Metrics:
    values: dict[str, list[Any]] = {name: [each[name] for each in seeds] for name in seeds[0]}
    return {name: None if None in x else statistics.mean(x) for name, x in values.items()}


def _changes(old: Metrics, new: Metrics) -> Metrics:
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


def _resampled(comparison: Comparison) -> tuple[Draws, Draws]:
    """The run's metrics on each resampling, and their change from the seeds' mean on it."""
    tables, values = [comparison.table, *comparison.old_tables], [comparison.new, *comparison.olds]
    sides = zip(tables, values, comparison.force_errors, strict=True)
    new, *olds = (_draws(comparison.run.suite, *side) for side in sides)
    return new, {name: new[name] - np.mean([old[name] for old in olds], axis=0) for name in new}


def _intervals(draws: Draws) -> Intervals:
    return {
        name: (np.nanpercentile(values, [2.5, 97.5]).round(4) + 0).tolist()
        for name, values in draws.items()
        if not np.isnan(values).all()
    }


def _chance(olds: list[Any], new: float, changes: np.ndarray | None) -> float:
    """How much of a worsening the choice of materials, and of a seed, may explain."""
    old = statistics.mean(olds)
    resampling = 0.0
    if changes is not None and not np.isnan(changes).all():
        low, high = np.nanpercentile(changes, [2.5, 97.5])
        resampling = max(new - old - low if new > old else high - (new - old), 0.0)
    return math.hypot(resampling, seed_allowance(np.array(olds)))


def _named(metric: Metric, key: str) -> str:
    return f"{key}, with {metric.including}," if metric.including else key


def _worsening(
    metric: Metric, key: str, old: float, new: float, tolerance: float, chance: float
) -> Finding:
    worse, bound = metric.badness(new) - metric.badness(old), max(tolerance, chance)
    message = (
        f"{_named(metric, key)} went from {metric.quantity(old)} to {metric.quantity(new)}: "
        f"{abs(worse):.3g} {'worse' if worse > 0 else 'better'}, tolerance {tolerance:.3g}"
    )
    if chance > tolerance:
        message += f", chance {chance:.3g}"
    return Finding(key, status_of(worse, bound), message, old=old, new=new, bound=bound)


def worsened(comparison: Comparison, findings: Sequence[Finding]) -> list[Finding]:
    """The metrics that are worse by more than rounding, though within their bounds."""
    if abs(comparison.new - comparison.change.old).max() <= comparison.run.suite.drift:
        return []
    return [each for each, _, gain in _gains(comparison.run, findings) if gain < 0]


def slack(run: Run, findings: Sequence[Finding]) -> Iterator[Finding]:
    """A model that is clearly better than its baseline could lose that gain, and pass."""
    gains = [
        f"{each.what} went from {metric.quantity(each.old)} to {metric.quantity(each.new)}"
        for each, metric, gain in _gains(run, findings)
        if each.bound and gain > _CLEARLY * each.bound
    ]
    if gains:
        yield note(
            "slack",
            f"the baseline is slack: {' and '.join(gains[:2])}, so a later model could lose that "
            "gain and pass. To tighten it, run `pytest-cleavage accept`",
        )


def _gains(run: Run, findings: Sequence[Finding]) -> Iterator[tuple[Finding, Metric, float]]:
    for each in findings:
        metric = run.metric_types.get(each.what)
        if metric and each.old is not None and each.new is not None:
            yield each, metric, metric.badness(each.old) - metric.badness(each.new)
