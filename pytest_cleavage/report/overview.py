"""What the Markdown and the HTML report both open with: the verdict of all the runs."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_cleavage.gate.verdict import Judged
from pytest_cleavage.report import tables


class Overall(NamedTuple):
    state: str  # "failed", "passed" or "open"
    text: str


def overall(judged: Sequence[Judged]) -> Overall:
    failed = sum(bool(verdict.problems) for _, verdict in judged)
    several = len(judged) > 1
    if failed:
        count = f": {failed} of {len(judged)} runs" if several else ""
        return Overall("failed", f"Gate failed{count}")
    if judged and all(verdict.passed for _, verdict in judged):
        return Overall(
            "passed", f"Gate passed: all {len(judged)} runs" if several else "Gate passed"
        )
    has_parts = any(run.part for run, _ in judged)
    return Overall("open", "No verdict yet: merge the parts" if has_parts else "No verdict")


def failed_first(judged: Sequence[Judged]) -> list[Judged]:
    return sorted(judged, key=lambda pair: not pair[1].problems)


def standings(group: Sequence[Judged], with_published: bool = False) -> tables.TextTable:
    """The ranking with each run's verdict, and its number of rows if any run is short of some."""
    ranking = tables.ranking(group, with_published)
    first = group[0][0]
    added = {"gate": [tables.word(*pair) for pair in group]}
    if any(len(run.scored[0]) < len(run.table) for run, _ in group):
        added[f"{first.suite.noun}s scored"] = [f"{len(run.scored[0]):,}" for run, _ in group]
    rows = [
        [name, *(cells[place] if place < len(group) else "" for cells in added.values()), *rest]
        for place, (name, *rest) in enumerate(ranking.rows)
    ]
    headings = [ranking.headings[0], *added, *ranking.headings[1:]]
    return tables.TextTable(headings, [""] * len(added) + ranking.units, rows)
