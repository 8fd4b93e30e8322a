"""The tables that the terminal, Markdown and HTML all show, as rows of text."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pytest_cleavage.core.text import format_number
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Judged, Verdict
from pytest_cleavage.suites.base import Published
from pytest_cleavage.suites.metric import Metric, Metrics


class TextTable(NamedTuple):
    headings: list[str]
    units: list[str]
    rows: list[list[str]]


def by_data(judged: Sequence[Judged]) -> Iterator[list[Judged]]:
    """The runs that can share a table, best first. Those with failures come last."""
    groups: dict[object, list[list[Judged]]] = {}
    for pair in judged:
        run = pair[0]
        key = run.suite_name, run.table.name, run.table.digest, run.sample, str(run.part)
        alike = groups.setdefault(key, [])
        if (group := next((g for g in alike if _shared([*g, pair]).any()), None)) is None:
            alike.append(group := [])
        group.append(pair)
    for group in itertools.chain(*groups.values()):
        name, metric = next(iter(group[0][0].suite.metrics.items()))
        values = [each.get(name) for each in comparable_metrics(group)]
        failed = [len(run.measured.errors) + len(run.missing) for run, _ in group]
        badness = [math.inf if value is None else metric.badness(value) for value in values]
        keys = list(zip(failed, badness, strict=True))
        yield [group[place] for place in sorted(range(len(group)), key=keys.__getitem__)]


def _shared(group: Sequence[Judged]) -> np.ndarray:
    """A mask of the rows whose elements every model has."""
    table = group[0][0].table
    lacking = [row for run, _ in group for row in run.measured.lacking]
    return ~np.isin(table["id"], lacking) if lacking else np.ones(len(table), bool)


def comparable_metrics(group: Sequence[Judged]) -> list[Metrics]:
    """Each run's, on the rows that all the models can compute."""
    rows, found = group[0][0].table["id"][_shared(group)], []
    for run, verdict in group:
        table, values = run.scored
        if len(table) > len(rows) and (kept := np.isin(table["id"], rows)).any():
            found.append(run.suite.score(table.take(kept), values[kept]))
        else:
            found.append(verdict.metrics)
    return found


def where_first_is_worse(group: Sequence[Judged]) -> str:
    if len(group) < 2:
        return ""
    (first, second, *_), worse = comparable_metrics(group), []
    for name, metric in group[0][0].metric_types.items():
        ours, theirs = first.get(name), second.get(name)
        matters = metric.tolerance is not None or name == "scaled_mape"
        if matters and ours is not None and theirs is not None:
            differs = metric.show(ours) != metric.show(theirs)
            if differs and metric.badness(ours) > metric.badness(theirs):
                worse.append(f"{metric.label} ({metric.show(ours)} against {metric.show(theirs)})")
    names = group[0][0].model, group[1][0].model
    return f"{names[0]} is worse than {names[1]} in {', '.join(worse)}" if worse else ""


def ranked_by(run: Run) -> str:
    return next(iter(run.suite.metrics.values())).label


def word(run: Run, verdict: Verdict) -> str:
    return "PART DONE" if run.part and not verdict.failures else verdict.word


def heading(run: Run) -> str:
    return f"{run.suite_name} on {run.table.name}: {size(run)}"


def size(run: Run) -> str:
    text = f"{len(run.table):,} {run.suite.noun}s"
    if run.suite.has_slabs:
        text += f" of {'a sample of ' if run.sample else ''}{len(run.table.groups):,} materials"
    if run.table.reference_name == "model-labelled":
        text += ", model-labelled"
    if run.measured.lacking and not run.part:
        text = f"{len(run.scored[0]):,} scored, of {text}"
    return text + (f", part {run.part[0]} of {run.part[1]}" if run.part else "")


def milliseconds(run: Run) -> float | None:
    """The mean time of a row's own structure: on the plain path, the paper's Time column."""
    seconds = run.measured.seconds
    return 1000 * statistics.fmean(seconds.values()) if seconds else None


def published_for(run: Run) -> Published | None:
    """A paper's figures, if they are for the very rows of this run."""
    return None if run.sample or run.part else run.suite.published(run.source)


def ranking(
    group: Sequence[Judged], with_published: bool = False, narrow: bool = False
) -> TextTable:
    """A `narrow` one has only the main metrics."""
    first = group[0][0]
    metrics = {name: metric for run, _ in group for name, metric in run.metric_types.items()}
    metrics = {name: metric for name, metric in metrics.items() if metric.main or not narrow}

    def row(name: str, values: Mapping[str, Any], count: int | None, ms: float | None) -> list[str]:
        cells = [metric.show(values.get(key)) for key, metric in metrics.items()]
        return [name, *cells, _count(count), format_number(ms, 1)]

    rows = []
    for (run, _), values in zip(group, comparable_metrics(group), strict=True):
        parameters = run.measured.provenance.parameters if run.measured.provenance else None
        rows.append(row(run.model, values, parameters, milliseconds(run)))
    if len(scored := first.scored[0]):  # On the rows of the first, so that it compares with that.
        rows += [row(*each, 1, None) for each in first.suite.trivial_models(scored).items()]
    if with_published and (published := published_for(first)):
        name, ranked_by = next(iter(metrics.items()))
        for each in sorted(published.rows.values(), key=lambda r: ranked_by.badness(r[name])):
            printed = [str(each.get(key, "-")) for key in metrics]  # With the paper's digits.
            cost = [_count(each.get("parameters")), str(each.get("ms", "-"))]
            rows.append([f"{each['name']} (published)", *printed, *cost])
    table = TextTable(
        ["model", *(metric.label for metric in metrics.values()), "params", "time"],
        ["", *(metric.unit for metric in metrics.values()), "", "ms"],
        rows,
    )
    counts = [min(len(run.scored[0]), int(_shared(group).sum())) for run, _ in group]
    if min(counts) == len(first.table):
        return table
    return with_column(table, f"{first.suite.noun}s scored", [f"{count:,}" for count in counts])


def with_column(table: TextTable, heading: str, cells: Sequence[str]) -> TextTable:
    """With one more column after the names. Rows beyond the `cells` get none."""
    pairs = itertools.zip_longest(table.rows, cells, fillvalue="")
    rows = [[row[0], str(cell), *row[1:]] for row, cell in pairs]
    return TextTable([table.headings[0], heading, *table.headings[1:]], ["", *table.units], rows)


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
            metric.show(verdict.changes.get(name), signed=True),
            _interval(metric, verdict.change_intervals.get(name)),
        ]
        for name, metric in run.metric_types.items()
    ]
    headings = ["metric", "baseline", "now", "95% interval", "change", "95% interval"]
    used = [any(cell != "-" for cell in column) for column in zip(*rows, strict=True)]
    kept, *rows = (list(itertools.compress(row, used)) for row in [headings, *rows])
    return TextTable(kept, [""] * len(kept), rows)


def _interval(metric: Metric, ends: Sequence[float] | None) -> str:
    return " to ".join(map(metric.show, ends)) if ends else "-"
