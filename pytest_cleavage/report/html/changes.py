"""A run's card: its metrics, what moved from the baseline, and the rows that failed."""

from collections.abc import Iterator

import numpy as np

from pytest_cleavage.report import tables
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Verdict
from pytest_cleavage.suites import movers
from pytest_cleavage.suites.blocks import (
    MOST_LISTED,
    Block,
    Cell,
    Listing,
    Marked,
    Slab,
    first_of,
    mark,
)

#: A run that passed with no row moved by this much, in its suite's unit, differs by rounding.
ROUNDING = 0.005


def blocks(run: Run, verdict: Verdict) -> Iterator[Block]:
    table, new = run.scored
    old = table.values(verdict.baseline_predictions)
    shared = np.isfinite(old)
    table, old, new = table.take(shared), old[shared], new[shared]
    drift = float(abs(new - old).max(initial=0))
    moved = drift > (ROUNDING if verdict.passed else 0)
    if verdict.metrics:
        still = f"No {run.suite.noun} moved by more than {drift:.2g} {run.suite.unit}. "
        yield _metrics(run, verdict, still if len(table) and not moved else "")
    if moved:
        blamed = verdict.blame if verdict.blame.rows else movers.without_a_failure(table, old, new)
        yield movers.as_listing(table, old, new, blamed, run.suite.noun, run.suite.unit)
        yield from run.suite.change_blocks(table, old, new)
    if errors := run.measured.errors:
        yield Listing(
            f"{run.suite.noun.capitalize()}s that failed",
            first_of(len(errors)),
            [run.suite.noun, "cause"],
            [
                [Slab(row), Marked(why, "prose")]
                for row, why in sorted(errors.items())[:MOST_LISTED]
            ],
            width=12,
            folds=True,
        )


def _metrics(run: Run, verdict: Verdict, remark: str) -> Listing:
    table = tables.changes(run, verdict)
    rows: list[list[Cell]] = [list(row) for row in table.rows]
    if "change" in table.headings:
        column = table.headings.index("change")
        for row, (name, metric) in zip(rows, run.metric_types.items(), strict=True):
            was, change = (
                metric.judged(name, each) for each in (verdict.baseline_metrics, verdict.changes)
            )
            shown = round(verdict.changes.get(name) or 0, metric.digits)
            if shown and was is not None and change is not None:
                worse_by = metric.badness(was + change) - metric.badness(was)
                row[column] = Marked(str(row[column]), mark(worse_by))
    if verdict.intervals:
        remark += "Intervals come from resampling materials."
    intervals = [place for place, text in enumerate(table.headings) if "interval" in text]
    return Listing("Metrics", remark, table.headings, rows, optional=intervals)
