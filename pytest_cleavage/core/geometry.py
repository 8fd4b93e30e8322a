"""What a slab's cell says: its surface and its vacuum."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ase.geometry import complete_cell, find_mic, minkowski_reduce

from pytest_cleavage.core.structure import Structure

#: Å put between the images along an open axis: twice the longest cutoff in use.
VACUUM = 25.0
#: In Å, the bounds of a cell: on its vectors and coordinates, on the distance between an atom and
#: its image, and on that between its faces. A model's neighbour list grows as the last two shrink.
LONGEST, SHORTEST, THINNEST = 10_000.0, 1.0, 0.01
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
    heights, gaps = heights_and_gaps(slab)
    axis = 2 - int(gaps[::-1].round(6).argmax())
    return Surface(axis, slab.volume / heights[axis], float(heights[axis] - gaps[axis]))


def widest_gaps(structure: Structure) -> list[float]:
    """In Å, the widest empty layer across each of the three cell vectors, the widest first."""
    return sorted(heights_and_gaps(structure)[1].tolist(), reverse=True)


def heights_and_gaps(structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    inverse = np.linalg.inv(structure.cell)
    heights = 1 / np.sqrt((inverse**2).sum(axis=0))
    levels = np.sort(structure.positions @ inverse % 1, axis=0)
    inner = (levels[1:] - levels[:-1]).max(axis=0, initial=0)
    return heights, np.maximum(inner, levels[0] + 1 - levels[-1]) * heights


def check_cell(structure: Structure, what: str) -> None:
    """Raise ValueError for a cell that no material has, and that a model could not get through."""
    cell = structure.cell
    if max(abs(cell).max(), abs(structure.positions).max()) > LONGEST:
        raise ValueError(f"the {what} has a length of over {LONGEST:,.0f} Å")
    if structure.volume < len(structure):
        raise ValueError(f"the {what}'s cell has under 1 Å³ an atom; lengths must be in Å")
    height = 1 / np.sqrt((np.linalg.inv(cell) ** 2).sum(axis=0).max())
    if height < THINNEST:
        raise ValueError(f"the {what}'s cell is only {height:.2g} Å thick")
    if height < SHORTEST:  # No lattice vector is shorter than the least height.
        apart = np.linalg.norm(minkowski_reduce(cell)[0], axis=1).min()
        if apart < SHORTEST:
            raise ValueError(f"the {what}'s atoms are {apart:.2g} Å from their own images")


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
    return replace(structure, cell=cell)


def in_one_piece(slab: Structure, axis: int) -> np.ndarray:
    """The positions, with no cell boundary through the slab."""
    levels = slab.fractional[:, axis]
    ordered = np.sort(levels % 1)
    gaps = np.diff(ordered, append=ordered[0] + 1)
    vacuum = ordered[gaps.argmax()] + gaps.max() / 2
    return slab.positions - np.floor(levels - vacuum + 1)[:, None] * slab.cell[axis]


def rms_distance(first: np.ndarray, second: np.ndarray, cell: np.ndarray) -> float:
    """In Å, between two placings of the same atoms. A shift of them all does not count."""
    apart = find_mic(first - second - (first[0] - second[0]), cell)[0]
    return float(np.sqrt(((apart - apart.mean(axis=0)) ** 2).sum(axis=1).mean()))
