"""The summary as plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_cleavage.core.text import format_table
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Judged, Verdict
from pytest_cleavage.report import tables


class Line(NamedTuple):
    text: str
    #: The verdict that the line announces, by which it may be coloured.
    verdict: Verdict | None = None


def summary(judged: Sequence[Judged]) -> Iterator[Line]:
    for group in tables.by_data(judged):
        yield Line(tables.heading(group[0][0]))
        if any(verdict.metrics for _, verdict in group):
            yield Line(as_text(tables.ranking(group)))
        yield Line("")
        for run, verdict in group:
            yield Line(headline(run, verdict), verdict)
            lines = verdict.lines
            if (run.sample and verdict.metrics) or (verdict.stored and verdict.baseline_metrics):
                lines.append(as_text(tables.changes(run, verdict)))
            yield from (Line(textwrap.indent(line, "  ")) for line in lines)
        yield Line("")


def summary_text(judged: Sequence[Judged]) -> str:
    return "\n".join(line.text for line in summary(judged))


def headline(run: Run, verdict: Verdict) -> str:
    measured = run.measured
    baseline = f", baseline {verdict.baseline}" if verdict.baseline else ""
    how = f" ({measured.path} path, {', '.join(measured.devices)})" if measured.path else ""
    return f"{tables.word(run, verdict)} {run.model}{how}{baseline}"


def explanation(verdict: Verdict) -> list[str]:
    """The text of a failed gate test."""
    baseline = [f"baseline: {verdict.baseline}"] if verdict.baseline else []
    return [*verdict.problems, *verdict.details, *baseline]


def as_text(table: tables.TextTable) -> str:
    head = [table.headings]
    if any(table.units):  # A heading of two words takes two lines, so that a ranking fits.
        words = [heading.rpartition(" ") for heading in table.headings]
        head = [[first for first, _, _ in words], [last for _, _, last in words], table.units]
    return format_table([row for row in head if any(row)] + table.rows)
