"""The rows that moved most from the baseline, for the terminal and for the HTML report."""

import itertools

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.blocks import LISTED, Cell, Listing, Marked, Slab, mark


def as_text(table: Table, old: np.ndarray, new: np.ndarray, noun: str, unit: str) -> str:
    lines = [f"{noun}s that moved most, in {unit}:"]
    for row in _largest(old, new, 5):
        reference = table["reference"][row]
        truth = f" (DFT {reference:.2f})" if np.isfinite(reference) else ""
        lines.append(f"  {table.ids[row]}  {old[row]:.2f} → {new[row]:.2f}{truth}")
    return "\n".join(lines)


def as_listing(table: Table, old: np.ndarray, new: np.ndarray, noun: str, unit: str) -> Listing:
    reference = table["reference"]
    known = bool(np.isfinite(reference).all())
    worse_by = abs(new - reference) - abs(old - reference)
    digits = 2 if abs(new - old).max() >= 0.1 else 6  # A drift tolerance may be that tight.
    used = [True, known, True, True, True]
    rows: list[list[Cell]] = [
        [
            Slab(table.ids[row]),
            *(format_number(values[row]) for values in (reference, old, new)),
            Marked(format_number(new[row] - old[row], digits, signed=True), mark(worse_by[row])),
        ]
        for row in _largest(old, new, LISTED)
    ]
    return Listing(
        f"{noun.capitalize()}s that moved most",
        f"In {unit}. Worse means further from DFT." if known else f"In {unit}.",
        list(itertools.compress([noun, "DFT", "baseline", "now", "change"], used)),
        [list(itertools.compress(row, used)) for row in rows],
    )


def _largest(old: np.ndarray, new: np.ndarray, most: int) -> list[int]:
    order = np.argsort(-abs(new - old), kind="stable")[:most].tolist()
    return [row for row in order if old[row] != new[row]]
