"""What a failure is due to: rows and materials by their share, and elements taken together."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.change import Change

MOST_ROWS, MOST_MATERIALS, MOST_ELEMENTS = 100, 10, 5
#: An element's materials must use this much of their bounds, and this many times the others'.
_MOST_OF_BOUND, _TIMES_USUAL = 0.5, 4


@dataclass(frozen=True)
class Blame:
    """Names, the most to blame first."""

    elements: list[str] = field(default_factory=list)
    materials: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    #: Whether the rows are to blame for getting worse, or else for moving at all.
    worsened: bool = False
    #: One line for the head of a failure.
    cause: str = ""


class Harm(NamedTuple):
    """Each row's part in a failure."""

    by_row: np.ndarray
    #: What they add up to, such as "the rise in MAE".
    total: str
    worsened: bool = True


def movement(change: Change, failures: Sequence[Finding], drift: float) -> Harm:
    """Of the groups that the failures name or, if they name none, of all."""
    moves = abs(change.new - change.old)
    named = np.isin(change.table["group"], [each.subject or "" for each in failures])
    chosen = named if named.any() else moves > min(drift, moves.max() / 2)
    return Harm(np.where(chosen, moves, 0), "the change", worsened=False)


def worst_rows(table: Table, harm: Harm) -> list[str]:
    order = np.argsort(-harm.by_row, kind="stable")[:MOST_ROWS]
    least = max(harm.by_row.max(), 0) / 1000  # Below that is rounding.
    return [table.ids[row] for row in order.tolist() if harm.by_row[row] > least]


def shares(table: Table, harm: Harm) -> dict[str, float]:
    """Each group's share of the whole. It is over 1 where the other groups got better."""
    sums = np.add.reduceat(harm.by_row, table.starts)
    whole = sums.sum() if sums.sum() > 0 else sums.clip(0).sum()
    order = np.argsort(-sums, kind="stable")[:MOST_MATERIALS]
    order = order[sums[order] > max(sums.max(), 0) / 100]
    return {str(table["group"][table.starts[i]]): float(sums[i] / whole) for i in order}


def elements(compositions: Sequence[Collection[str]], sizes: np.ndarray) -> list[list[str]]:
    """The elements whose materials stand out by their `sizes`, which are shares of a bound.

    Each takes its materials out of the running, so an element that only occurs beside a damaged
    one is not blamed. Elements that the set cannot tell apart come together.
    """
    symbols = sorted(set().union(*compositions))
    holds = np.array([[symbol in each for each in compositions] for symbol in symbols])
    found: list[list[str]] = []
    while len(found) < MOST_ELEMENTS and sizes.max(initial=0) > _MOST_OF_BOUND:
        # On a log scale, that all of an element's materials stand out counts for more than how far.
        scores = np.log1p(sizes / _MOST_OF_BOUND)
        counts = holds.sum(axis=1)
        excess = (holds @ (scores - scores.mean())).clip(0)
        best = holds[(excess**2 / np.maximum(counts * (len(sizes) - counts), 1)).argmax()]
        if best.all() or not best.any():
            break
        usual = np.percentile(sizes[~best], 25 if found or len(sizes) < 10 else 50)
        if np.percentile(sizes[best], 60) < max(_MOST_OF_BOUND, _TIMES_USUAL * usual):
            break
        found.append([symbols[i] for i in np.flatnonzero((holds == best).all(axis=1))])
        sizes, holds = sizes[~best], holds[:, ~best]
    return found
