"""The tables that the terminal, Markdown and HTML all show, as rows of text."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_cleavage.gate import published
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Judged, Verdict
from pytest_cleavage.suites.accuracy import mean_baseline
from pytest_cleavage.suites.base import Metric, Suite


class TextTable(NamedTuple):
    headings: list[str]
    units: list[str]
    rows: list[list[str]]


def by_data(judged: Sequence[Judged]) -> Iterator[list[Judged]]:
    """The runs that can share a table, best first. Those with failures come last."""
    groups: dict[object, list[Judged]] = {}
    for run, verdict in judged:
        key = run.suite_name, run.table.digest, run.sample, str(run.part)
        groups.setdefault(key, []).append((run, verdict))
    return (sorted(group, key=_rank) for group in groups.values())


def _rank(pair: Judged) -> tuple[int, float]:
    run, verdict = pair
    name, metric = next(iter(run.suite.metrics.items()))
    value = verdict.metrics.get(name)
    unscored = len(run.table) - len(run.scored[0])  # Leaving out hard slabs must not win.
    return unscored, math.inf if value is None else metric.badness(value)


def heading(run: Run) -> str:
    text = f"{run.suite_name} on {run.table.name}: {len(run.table):,} {run.suite.noun}s"
    if run.suite_name == "cleavage":
        text += f" of {'a sample of ' * bool(run.sample)}{len(run.table.groups):,} materials"
    return text + (f", part {run.part[0]} of {run.part[1]}" if run.part else "")


def milliseconds(run: Run) -> float | None:
    """The mean time of a row's own structure: on the plain path, the paper's Time column."""
    seconds = run.measured.seconds
    return 1000 * statistics.fmean(seconds.values()) if seconds else None


def has_published(run: Run) -> bool:
    """Whether the run is on the very slabs of the paper's Table 2."""
    return run.table.published and not run.sample and not run.part


def ranking(group: Sequence[Judged], with_published: bool = False) -> TextTable:
    first = group[0][0]
    suite = first.suite
    rows = [
        _row(suite, run.model, verdict.metrics, run.measured.provenance, milliseconds(run))
        for run, verdict in group
    ]
    if first.suite_name == "cleavage":
        rows.append(
            _row(suite, "(mean value)", mean_baseline(first.table), {"parameters": 1}, None)
        )
    if with_published and has_published(first):
        for row in sorted(published.rows().values(), key=lambda row: row["mape"]):
            printed = [str(row[key]) for key in suite.metrics]  # No more digits than the paper's.
            name = f"{row['name']} (published)"
            rows.append([name, *printed, _count(row["parameters"]), str(row["ms"])])
    metrics = suite.metrics.values()
    return TextTable(
        ["model", *(metric.label for metric in metrics), "params", "time"],
        ["", *(metric.unit for metric in metrics), "", "ms"],
        rows,
    )


def _row(
    suite: Suite, name: str, metrics: Mapping[str, Any], about: Mapping[str, Any], ms: float | None
) -> list[str]:
    values = [metric.show(metrics.get(key)) for key, metric in suite.metrics.items()]
    return [name, *values, _count(about.get("parameters")), Metric("", digits=1).show(ms)]


def _count(number: int | None) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k"), (1, "")):
        if number and number >= size:
            return f"{number / size:.3g}{letter}"
    return "-"


def changes(run: Run, verdict: Verdict) -> TextTable:
    """Each metric beside the baseline's, less the columns that have nothing."""
    rows = [
        [
            f"{metric.label} ({metric.unit})" if metric.unit else metric.label,
            metric.show(verdict.baseline_metrics.get(name)),
            metric.show(verdict.metrics.get(name)),
            _interval(metric, verdict.intervals.get(name)),
            signed(metric, verdict.changes.get(name)),
            _interval(metric, verdict.change_intervals.get(name)),
        ]
        for name, metric in run.suite.metrics.items()
    ]
    headings = ["metric", "baseline", "now", "95% interval", "change", "95% interval"]
    used = [any(cell != "-" for cell in column) for column in zip(*rows, strict=True)]
    kept, *rows = (list(itertools.compress(row, used)) for row in [headings, *rows])
    return TextTable(kept, [""] * len(kept), rows)


def signed(metric: Metric, value: float | None) -> str:
    text = metric.show(value)
    return text if text.startswith("-") else f"+{text}"


def _interval(metric: Metric, ends: Sequence[float] | None) -> str:
    return " to ".join(map(metric.show, ends)) if ends else "-"
