"""What a slab's cell says: its surface and its vacuum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ase.geometry import complete_cell

from pytest_cleavage.core.structure import Structure

#: Å put between the images along an open axis: twice the longest cutoff in use.
VACUUM = 25.0
#: The last space group of each system.
CRYSTAL_SYSTEMS = {
    "triclinic": 2,
    "monoclinic": 15,
    "orthorhombic": 74,
    "tetragonal": 142,
    "trigonal": 167,
    "hexagonal": 194,
    "cubic": 230,
}


class Surface(NamedTuple):
    axis: int  # the cell vector that crosses the vacuum
    area: float
    thickness: float


def surface(slab: Structure) -> Surface:
    """The faces are the planes of the two cell vectors across which the widest gap lies."""
    inverse = np.linalg.inv(slab.cell)
    heights = 1 / np.sqrt((inverse**2).sum(axis=0))
    levels = np.sort(slab.positions @ inverse % 1, axis=0)
    gaps = np.diff(levels, axis=0, append=levels[:1] + 1).max(axis=0) * heights
    axis = 2 - int(gaps[::-1].round(6).argmax())
    return Surface(axis, slab.volume / heights[axis], float(heights[axis] - gaps[axis]))


def in_vacuum(structure: Structure, pbc: Sequence[bool]) -> Structure:
    """The same structure made fully periodic, since several models get open axes wrong."""
    if all(pbc):
        return structure
    periodic = np.array(pbc)
    if np.linalg.matrix_rank(structure.cell * periodic[:, None]) < periodic.sum():
        raise ValueError("its periodic cell vectors are zero or parallel")
    cell = complete_cell(structure.cell * periodic[:, None])
    for axis in np.flatnonzero(~periodic):
        cell[axis] *= np.ptp(structure.positions @ cell[axis]) + VACUUM
    return Structure(structure.numbers, structure.positions, cell)
