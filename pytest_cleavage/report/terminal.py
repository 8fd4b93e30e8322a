"""The summary as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Judged, Verdict
from pytest_cleavage.report import tables


def summary(judged: Sequence[Judged]) -> Iterator[str]:
    for group in tables.by_data(judged):
        yield tables.heading(group[0][0])
        if any(verdict.metrics for _, verdict in group):
            yield from _aligned(tables.ranking(group))
        yield ""
        for run, verdict in group:
            yield headline(run, verdict)
            lines = [*verdict.problems, *verdict.details, *verdict.notes]
            if run.sample and verdict.metrics:
                lines += _aligned(tables.changes(run, verdict))
            for line in lines:
                yield from textwrap.indent(line, "  ").splitlines()
        yield ""


def headline(run: Run, verdict: Verdict) -> str:
    measured = run.measured
    baseline = f", baseline {verdict.baseline}" if verdict.baseline else ""
    how = f" ({measured.path} path, {', '.join(measured.devices)})" if measured.path else ""
    return f"{verdict.word} {run.model}{how}{baseline}"


def explanation(verdict: Verdict) -> list[str]:
    """The text of a failed gate test."""
    baseline = [f"baseline: {verdict.baseline}"] if verdict.baseline else []
    return [*verdict.problems, *verdict.details, *baseline]


def _aligned(table: tables.TextTable) -> Iterator[str]:
    head = [table.headings]
    if any(table.units):  # A heading of two words takes two lines, so that Table 2 fits.
        words = [heading.rpartition(" ") for heading in table.headings]
        head = [[first for first, _, _ in words], [last for _, _, last in words], table.units]
    rows = [row for row in head if any(row)] + table.rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        values = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield "  ".join([name.ljust(widths[0]), *values]).rstrip()
