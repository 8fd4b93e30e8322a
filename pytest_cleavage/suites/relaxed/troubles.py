"""Relaxations that did not end in a minimum."""

from collections.abc import Iterator

import numpy as np

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.table import Table
from pytest_cleavage.models.task import UNCONVERGED
from pytest_cleavage.suites.change import Change

CHECK = "relaxation"
_FROM_MILDEST = ("", UNCONVERGED, "lost an atom", "collapsed", "gave NaN")
#: A relaxation is long if it takes more steps than this, and than its slab has atoms.
_LONG = 20


def are_new(change: Change) -> np.ndarray:
    """The rows whose trouble is worse than in any of the baseline's seeds."""
    before = np.max([_ranks(old) for old in change.old_tables], axis=0)
    return _ranks(change.table) > before


def _ranks(table: Table) -> np.ndarray:
    return np.array([_FROM_MILDEST.index(trouble) for trouble in table["trouble"].tolist()])


def new_ones(change: Change) -> Finding:
    rows, allowed = np.flatnonzero(are_new(change)), change.given.get(CHECK, 0)
    if len(rows) <= allowed:
        return Finding(CHECK, "passed", f"{len(rows)} relaxations are newly in trouble")
    message = f"{CHECK}: {_listed(change.table, rows)}, unlike in the baseline"
    first = change.table.ids[rows[0]]
    return Finding(CHECK, "failed", message, first, new=len(rows), bound=allowed)


def are_unsteady(change: Change) -> np.ndarray:
    """Rounding grows with each step, so in a long relaxation it can decide where that ends."""
    long = np.maximum(_LONG, change.table["atoms"])
    return np.any([(old["steps"] > long) | (old["trouble"] != "") for old in change.old_tables], 0)


def summary(table: Table) -> Iterator[str]:
    if len(rows := np.flatnonzero(table["trouble"] != "")):
        yield f"in trouble, and scored as unrelaxed: {_listed(table, rows)}"


def _listed(table: Table, rows: np.ndarray) -> str:
    return some([f"{table.ids[row]} {table['trouble'][row]}" for row in rows.tolist()], 8)
