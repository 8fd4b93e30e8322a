"""With new weights, a metric may be worse by a fixed share of the baseline's value."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_cleavage.core.finding import Finding, failure, note, status_of
from pytest_cleavage.core.table import Table
from pytest_cleavage.gate import bounds, scores
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.results.run import Run
from pytest_cleavage.suites.base import Published
from pytest_cleavage.suites.metric import Metric, Metrics
from pytest_cleavage.suites.watch import Watch, share


def watches(comparison: Comparison) -> Iterator[Watch]:
    run, table = comparison.run, comparison.table

    @functools.cache
    def on_slice(where: str) -> tuple[list[Metrics], Metrics]:
        mask = scores.mask_of(run.suite, table, where)
        return ([{}], {}) if mask is None else scores.on_slice(comparison, mask)

    for key, tolerance in (_defaults(run, table) | dict(comparison.given)).items():
        name, _, where = key.partition(":")
        if metric := run.metric_types.get(name):
            seeds, now = on_slice(where)
            values: list[Any] = [metric.judged(name, side) for side in (now, *seeds)]
            if None not in values:
                is_relative = metric.relative and key not in comparison.given
                relative = (
                    is_relative * share(run.suite.sample_size(table)) * abs(np.mean(values[1:]))
                )
                yield _watch(metric, key, values, max(tolerance, relative))


def _watch(metric: Metric, key: str, values: Sequence[float], allowed: float) -> Watch:
    """`values` are the run's, and then each seed's."""
    label = f"{metric.label}, with {metric.including}," if metric.including else metric.label
    new, *olds = np.array(values, float)[:, None]
    return Watch(key, replace(metric, label=label), [""], new, np.array(olds), np.array([allowed]))


def against_published(
    run: Run, published: Published, row: Mapping[str, Any], given: Mapping[str, float]
) -> Iterator[Finding]:
    table, metrics = run.scored[0], run.suite.metrics
    for key, tolerance in (_defaults(run, table) | dict(given)).items():
        sides = (row, run.metrics)
        old, new = (metrics[key].judged(key, s) if key in metrics else None for s in sides)
        if old is not None and new is not None:
            allowed = tolerance + published.slack(key, row, table if run.sample else None)
            (found,) = bounds.findings([_watch(metrics[key], key, [new, old], allowed)])
            if found.status == "failed" and key in published.unconfirmed and key not in given:
                why = f"this is no failure, since {published.title} may count it by another rule"
                found = replace(found, status="note", message=f"{found.message}; {why}")
            yield found
        elif key in given and key not in metrics and key != "repeat":
            why = f"{published.title} has no predictions"
            yield failure(key, f"{key} needs a measured baseline: {why}")


def against_limits(
    run: Run, limits: Mapping[str, float], before: Mapping[str, float]
) -> Iterator[Finding]:
    table, new = run.scored
    old = table.values(before)
    old = np.where(np.isfinite(old), old, new)

    @functools.cache
    def score(where: str) -> Metrics:
        if (mask := scores.mask_of(run.suite, table, where)) is None:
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
        named = f"{key}, with {metric.including}," if metric.including else key
        message = f"{named} is {metric.quantity(value)}, {side} its limit {limit:g}"
        yield Finding(key, status, message, new=value, bound=limit)


def _defaults(run: Run, table: Table) -> dict[str, float]:
    return {
        name: max(metric.tolerance, run.suite.least_tolerance(name, table))
        for name, metric in run.metric_types.items()
        if metric.tolerance is not None
    }


def improvement(run: Run, watched: Sequence[Watch]) -> Iterator[Finding]:
    """A model that gained more than it may lose could lose that gain again, and pass."""
    own = [watch for watch in watched if watch.what in run.metric_types]
    if any(watch.shares[0] < -1 for watch in own) and all(watch.shares[0] < 0.25 for watch in own):
        yield note(
            "improved", "The model improved. To hold later ones to it, run `pytest-cleavage accept`"
        )
