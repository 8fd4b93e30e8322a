"""What one curve shows: its peak stress, and the faults that need no reference to be seen."""

from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.table import Table

#: In Å: the even steps, and all the openings of a curve.
EVEN = np.arange(-3, 61) / 10
OPENINGS = np.array([*EVEN, 6.5, 7, 8, 10])
#: The opening that stands for the set's own slab and bulk.
CLEAVED = 1000.0
GPA = 0.1602176634  # in one meV/Å³


class Shape(NamedTuple):
    """Energies are in meV/Å². What needs a reference is NaN without one."""

    name: str
    elements: list[str]
    #: Twice the reference cleavage energy.
    size: float
    energies: np.ndarray  # at `OPENINGS`
    peak: float  # GPa
    peak_at: float  # Å
    #: The furthest that a point lies from the cubic through its four neighbours.
    kink: float
    #: The highest point beyond contact, above the far end.
    false_barrier: float
    #: The depth of the deepest minimum after the first.
    false_well: float
    #: How far the far end is from twice the model's own cleavage energy.
    far_end: float
    error: float
    reference_peak: float
    reference_peak_at: float


def shapes(table: Table, values: np.ndarray) -> list[Shape]:
    """Of the curves that have every point."""
    found = []
    for rows in table.groups:
        rows = rows[np.argsort(table["opening"][rows])]
        usual = rows[np.isin(table["opening"][rows], [*OPENINGS, CLEAVED])]
        if len(usual) == len(OPENINGS) + 1:
            found.append(_shape(table, values, rows, values[usual[:-1]], values[usual[-1]]))
    return found


def _shape(
    table: Table, values: np.ndarray, rows: np.ndarray, energies: np.ndarray, cleaved: float
) -> Shape:
    first, even = rows[0], energies[: len(EVEN)]
    labelled = rows[np.isfinite(table["reference"][rows]) & (table["opening"][rows] != 0)]
    errors = abs(values[labelled] - table["reference"][labelled])
    # From the first minimum on, as the crystal need not be at the model's own spacing.
    way_out = energies[int((np.diff(energies) > 0).argmax()) :]
    rims = np.maximum.accumulate(way_out), np.maximum.accumulate(way_out[::-1])[::-1]
    has_peak = table["reference_peak"][first] > 0
    return Shape(
        str(table["group"][first]),
        table["elements"][first].split(),
        abs(float(table["reference_work"][first])),
        energies,
        *peak(EVEN, even),
        kink=float(abs(np.diff(even, 4)).max() / 6),
        false_barrier=float(way_out.max() - energies[-1]),
        false_well=float((np.minimum(*rims) - way_out).max()),
        far_end=float(abs(energies[-1] - cleaved)),
        error=float(errors.mean()) if len(errors) else np.nan,
        reference_peak=table["reference_peak"][first] if has_peak else np.nan,
        reference_peak_at=table["reference_peak_at"][first] if has_peak else np.nan,
    )


def stresses(openings: np.ndarray, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each step, and the stress over it in GPa."""
    return (openings[1:] + openings[:-1]) / 2, GPA * np.diff(energies) / np.diff(openings)


def peak(openings: np.ndarray, energies: np.ndarray) -> tuple[float, float]:
    """The largest stress, and the opening at which it falls."""
    middles, found = stresses(openings, energies)
    return float(found.max()), float(middles[found.argmax()])
