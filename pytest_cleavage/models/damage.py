"""What can go wrong with a slab whose atoms a model moves."""

import numpy as np
from ase.data import covalent_radii
from ase.geometry import get_distances

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure

#: A slab has collapsed if two atoms are nearer than this share of their covalent radii, or if its
#: energy has fallen by this many eV an atom.
CLOSEST, STEEPEST_FALL = 0.5, 3.0
#: A slab has lost an atom if its widest empty layer has grown by this many Å.
MOST_OPENING = 1.5


def in_answer(rise: float, forces: np.ndarray) -> str:
    """`rise` is the energy less that of the start."""
    if not (np.isfinite(rise) and np.isfinite(forces).all()):
        return "gave NaN"
    return "collapsed" if rise < -STEEPEST_FALL * len(forces) else ""


def in_structure(start: Structure, now: Structure) -> str:
    if (closest := _closest(now)) < CLOSEST and closest < 0.9 * _closest(start):
        return "collapsed"
    axis = geometry.surface(start).axis
    if _inner_gap(now, axis) > _inner_gap(start, axis) + MOST_OPENING:
        return "lost an atom"
    return ""


def _closest(slab: Structure) -> float:
    """The least distance between two atoms, as a share of their covalent radii."""
    distances = get_distances(slab.positions, cell=slab.cell, pbc=True)[1]
    radii = covalent_radii[slab.numbers]
    np.fill_diagonal(distances, np.inf)
    return float((distances / np.add.outer(radii, radii)).min())


def _inner_gap(slab: Structure, axis: int) -> float:
    """In Å, the widest empty layer but the vacuum."""
    levels = np.sort(slab.fractional[:, axis] % 1)
    gaps = np.sort(np.diff(levels, prepend=levels[0], append=levels[0] + 1))
    return float(gaps[-2] / np.linalg.norm(np.linalg.inv(slab.cell)[:, axis]))
