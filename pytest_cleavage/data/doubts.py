"""Rows that could be run, but whose structures or reference cannot be right."""

import functools
import math
import statistics
from collections.abc import Iterator, Sequence

from ase.data import covalent_radii
from ase.neighborlist import neighbor_list

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import stacking, units
from pytest_cleavage.data.slab_record import Slab

#: An empty layer, in Å, that is the least that a slab needs, and one that no crystal has.
#: Caesium's layers are 4.4 Å apart, and so are graphite's in PBE.
LEAST_VACUUM, WIDEST_GAP = 5.0, 6.0
#: In meV/Å². Diamond's hardest cut takes 770.
HIGHEST = 900
#: In meV for each atom's share of the surface. Real cuts through bonds take from 50 to 2,500.
LOWEST_PER_ATOM, HIGHEST_PER_ATOM = 15, 5000
#: Between like cuts of one material. Real ones differ by up to 6 times, and units by 16 or more.
WIDEST_RATIO = 9


def of_structures(row: Slab) -> str | None:
    slab, bulk, surface = row.slab, row.bulk, row.surface
    height = slab.volume / surface.area
    gap, bulk_gap = height - surface.thickness, geometry.widest_gaps(bulk)[0]
    # How much higher the slab's cell is than its atoms would need in the bulk.
    room = height - len(slab) / len(bulk) * bulk.volume / surface.area
    if bulk_gap > WIDEST_GAP:
        hint = "are slab and bulk swapped?" if gap < WIDEST_GAP else "is it another slab?"
        return f"the bulk has {bulk_gap:.1f} Å of vacuum: {hint}"
    if room < -0.1 * height:
        return "the bulk has more empty space than the slab: are they swapped?"
    if round(gap, 2) < LEAST_VACUUM or room < 0.1:
        return (
            f"the slab has no vacuum: its widest gap is {gap:.2f} Å, and must be "
            f"{LEAST_VACUUM:g} Å or more, and wider than the bulk's"
        )
    if row.stated_area is not None and abs(row.stated_area / surface.area - 1) > 0.005:
        return f"the stated area is {row.stated_area:g} Å², the cell's {surface.area:g}"
    mismatch = stacking.mismatch(slab, surface, bulk)
    if mismatch and round(geometry.widest_gaps(slab)[1], 2) >= LEAST_VACUUM:
        return "the slab has vacuum along two axes, as a wire has, so its surface is not clear"
    return mismatch


def of_size(row: Slab) -> str | None:
    """A reference that no surface has, such as a code for a missing value."""
    if _is_borne_out(row):
        return None
    if row.reference < 0:
        return f"{_stated(row)} is negative"
    per_atom = row.in_mev * (row.bulk.volume / len(row.bulk)) ** (2 / 3)
    if row.in_mev > HIGHEST or per_atom > HIGHEST_PER_ATOM:
        return f"{_stated(row)} is too high for any surface: is it in another unit?"
    if per_atom < LOWEST_PER_ATOM and _may_be_too_low(row) and _broken_bonds(row) > 0:
        return f"{_stated(row)} is too low for a cut through bonds: is it in another unit?"
    return None


def of_material(rows: Sequence[Slab]) -> Iterator[tuple[Slab, str]]:
    """References that are far from those of the material's other slabs."""
    sizes = [row.in_mev for row in rows]
    if min(sizes) <= 0 or max(sizes) < WIDEST_RATIO * min(sizes) or not any(_far_off(rows)):
        return
    # A cut between the layers of graphite takes a fiftieth of one across them, and rightly.
    bonds = [_broken_bonds(row) for row in rows]
    alike = [row for row, broken in zip(rows, bonds, strict=True) if broken > max(bonds) / 4]
    for row, ratio in _far_off(alike):
        size = f"{ratio:.3g} times that of the material's other slabs"
        yield row, f"{_stated(row)} is {size}: is it in another unit?"


def _far_off(rows: Sequence[Slab]) -> Iterator[tuple[Slab, float]]:
    """The rows to doubt, each with its ratio to the median of the others."""
    ordered = sorted(rows, key=lambda row: row.in_mev)
    middle = len(rows) // 2 - 1, (len(rows) - 1) // 2
    for place, row in enumerate(ordered if len(rows) > 1 else []):
        median = statistics.fmean(ordered[index + (index >= place)].in_mev for index in middle)
        ratio = row.in_mev / median
        too_low = ratio < 1 / WIDEST_RATIO and _may_be_too_low(row)
        if (ratio > WIDEST_RATIO or too_low) and not _is_borne_out(row):
            yield row, ratio


def _stated(row: Slab) -> str:
    return f"the reference, {row.reference:g} {row.unit or units.EV},"


def _is_borne_out(row: Slab) -> bool:
    given = row.from_energies
    return given is not None and math.isclose(given, row.in_mev, rel_tol=1e-3, abs_tol=1e-3)


def _may_be_too_low(row: Slab) -> bool:
    """Whether a value in another unit could read as too low. eV/Å² is the largest of them."""
    return row.unit not in (None, units.EV)


def _broken_bonds(row: Slab) -> float:
    """For each Å² of the surface."""
    lacking = len(row.slab) / len(row.bulk) * _bonds(row.bulk) - _bonds(row.slab)
    return round(lacking, 6) / row.surface.area


@functools.lru_cache(maxsize=64)
def _bonds(structure: Structure) -> int:
    return len(neighbor_list("i", structure.atoms(), 1.2 * covalent_radii[structure.numbers]))
