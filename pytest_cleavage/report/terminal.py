"""The summary as plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.text import format_table
from pytest_cleavage.report import overview, tables
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Judged, Verdict


class Line(NamedTuple):
    text: str
    #: "failed" or "passed" if the line announces that, by which it may be coloured.
    state: str = ""


def summary(
    judged: Sequence[Judged], only_ranking: bool = False, explained: bool = False
) -> Iterator[Line]:
    """It ends on the verdict of all the runs. If `explained`, the failures were shown before."""
    for group in tables.by_data(judged):
        first = group[0][0]
        yield Line(tables.heading(first) + (f", by {tables.ranked_by(first)}" if group[1:] else ""))
        if any(verdict.metrics for _, verdict in group):
            yield Line(as_text(tables.ranking(group, narrow=True)))
        if against := tables.where_first_is_worse(group):
            yield Line(against)
        yield Line("")
        for run, verdict in group:
            if only_ranking and run is not first and not verdict.failures:
                continue
            yield Line(headline(run, verdict), verdict.word.lower())
            lines = verdict.notes if explained and verdict.failures else verdict.lines
            if (run.sample and verdict.metrics) or (verdict.stored and verdict.baseline_metrics):
                lines.append(as_text(tables.changes(run, verdict)))
            yield from (Line(textwrap.indent(line, "  ")) for line in lines)
        yield Line("")
    state, text = overview.overall(judged)
    if only_ranking and state == "open":
        text += ": this is a ranking. To adopt the first, run `pytest-cleavage accept --best`"
    elif only_ranking:
        text = "The ranking is not whole: a run failed"
    elif failed := [verdict for _, verdict in judged if verdict.failures]:
        checks = dict.fromkeys(each.what for verdict in failed for each in verdict.failures)
        text += f" ({some(list(checks))})" if all(checks) else ""
    yield Line(text, state)


def summary_text(judged: Sequence[Judged], only_ranking: bool = False) -> str:
    return "\n".join(line.text for line in summary(judged, only_ranking))


def headline(run: Run, verdict: Verdict) -> str:
    measured = run.measured
    baseline = f", baseline {verdict.baseline}" if verdict.baseline else ""
    how = f" ({measured.path} path, {', '.join(measured.devices)})" if measured.path else ""
    scored = len(run.scored[0])
    few = f" on {scored:,} of {len(run.table):,} {run.suite.noun}s" if measured.lacking else ""
    return f"{tables.word(run, verdict)} {run.model}{few}{how}{baseline}"


def explanation(verdict: Verdict) -> list[str]:
    """The text of a failed gate test."""
    baseline = [f"baseline: {verdict.baseline}"] if verdict.baseline else []
    return [*verdict.explanation, *baseline]


def as_text(table: tables.TextTable) -> str:
    head = [table.headings]
    if any(table.units):  # A heading of two words takes two lines, so that a ranking fits.
        words = [
            heading.replace("termination", "term.").rpartition(" ") for heading in table.headings
        ]
        head = [[first for first, _, _ in words], [last for _, _, last in words], table.units]
    return format_table([row for row in head if any(row)] + table.rows)
