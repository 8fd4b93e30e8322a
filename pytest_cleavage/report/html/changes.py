"""What changed from the baseline: the metrics, the elements, the slabs, the stable surfaces."""

import itertools
from collections.abc import Iterator

import numpy as np

from pytest_cleavage.data.dataset import Table
from pytest_cleavage.gate.compare import movers
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Verdict
from pytest_cleavage.report import tables
from pytest_cleavage.report.html import periodic
from pytest_cleavage.report.html.blocks import (
    LISTED,
    Block,
    Cell,
    Listing,
    Marked,
    Slab,
    mark,
    shown,
)
from pytest_cleavage.suites import stability

#: A run that passed with no row moved by this much, in its suite's unit, differs by rounding.
ROUNDING = 0.005
_OUTCOMES = {
    stability.TERMINATION: "match",
    stability.PLANE: "Miller only",
    stability.NEITHER: "no match",
}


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
    if moved and run.suite_name == "cleavage":
        yield periodic.changes(table, old, new)
        yield _movers(run, table, old, new)
        yield _flips(table, old, new)
    elif moved:
        yield _movers(run, table, old, new)
    if errors := run.measured.errors:
        yield Listing(
            f"{run.suite.noun.capitalize()}s that failed",
            _first_of(len(errors)),
            [run.suite.noun, "cause"],
            [[Slab(row), Marked(why, "prose")] for row, why in sorted(errors.items())[:LISTED]],
            width=12,
        )


def _first_of(count: int) -> str:
    return f"The first {LISTED} of {count:,}; the CSV has them all." if count > LISTED else ""


def _metrics(run: Run, verdict: Verdict, remark: str) -> Listing:
    table = tables.changes(run, verdict)
    rows: list[list[Cell]] = [list(row) for row in table.rows]
    if "change" in table.headings:
        column = table.headings.index("change")
        for row, (name, metric) in zip(rows, run.suite.metrics.items(), strict=True):
            was, change = verdict.baseline_metrics.get(name), verdict.changes.get(name)
            if was is not None and change is not None and round(change, metric.digits):
                worse_by = metric.badness(was + change) - metric.badness(was)
                row[column] = Marked(str(row[column]), mark(worse_by))
    if verdict.intervals:
        remark += "Intervals come from resampling materials."
    return Listing("Metrics", remark, table.headings, rows)


def _movers(run: Run, table: Table, old: np.ndarray, new: np.ndarray) -> Listing:
    reference = table["reference"]
    known = bool(np.isfinite(reference).all())
    worse_by = abs(new - reference) - abs(old - reference)
    digits = 2 if abs(new - old).max() >= 0.1 else 6  # A drift tolerance may be that tight.
    used = [True, known, True, True, True]
    rows: list[list[Cell]] = [
        [
            Slab(table.ids[row]),
            *(shown(values[row]) for values in (reference, old, new)),
            Marked(shown(new[row] - old[row], digits, signed=True), mark(worse_by[row])),
        ]
        for row in movers(old, new, LISTED)
    ]
    headings = [run.suite.noun, "DFT", "baseline", "now", "change"]
    return Listing(
        f"{run.suite.noun.capitalize()}s that moved most",
        f"In {run.suite.unit}." + " Worse means further from DFT." * known,
        list(itertools.compress(headings, used)),
        [list(itertools.compress(row, used)) for row in rows],
    )


def _flips(table: Table, old: np.ndarray, new: np.ndarray) -> Listing:
    was, now = (stability.outcomes(table, values) for values in (old, new))
    reference = table["reference"]
    lowest = np.minimum.reduceat(reference, table.starts)
    flips = sorted(
        stability.flips(table, old, new),
        key=lambda flip: (now[flip[0]] - was[flip[0]], lowest[flip[0]] - reference[flip[2]]),
    )
    rows: list[list[Cell]] = [
        [
            Slab(table.ids[before]),
            Slab(table.ids[after]),
            shown(reference[after] - reference[before], signed=True),
            Marked(
                f"{_OUTCOMES[was[material]]} → {_OUTCOMES[now[material]]}",
                mark(was[material] - now[material]),
            ),
        ]
        for material, before, after in flips[:LISTED]
    ]
    marks = [mark(was[material] - now[material]) for material, _, _ in flips]
    caption = (
        f"{len(flips):,} of {len(table.starts):,} materials: {marks.count('worse'):,} for the "
        f"worse, {marks.count('better'):,} for the better. The DFT gap is the new surface's "
        f"energy less the old one's, in meV/Å². {_first_of(len(flips))}"
    )
    return Listing(
        "Most stable surfaces that flipped",
        caption if flips else "None.",
        ["lowest in baseline", "lowest now", "DFT gap", "agreement with DFT"],
        rows,
    )
