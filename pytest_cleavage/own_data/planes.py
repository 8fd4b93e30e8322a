"""Which cut of a crystal a slab is: its Miller index and its termination."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

import numpy as np

from pytest_cleavage.build import cut
from pytest_cleavage.build.cut import NARROWEST_GAP, Crystal
from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import stacking

#: Atoms may be this far from their sites, as a root mean square and in units of their spacing.
_FURTHEST = 0.2
#: Another plane must fit this many times worse.
_MARGIN = 1.5


class Plane(NamedTuple):
    miller: tuple[int, ...]
    #: None if a layer is incomplete, or the slab's faces are not the two sides of one cut.
    term: int | None
    #: The root mean square distance of its atoms from their sites, in Å.
    misfit: float


class _Fit(NamedTuple):
    misfit: float
    miller: tuple[int, ...]
    basis: np.ndarray
    #: Where each atom's site is in the crystal, in Å.
    sites: np.ndarray


def fits(slab: Structure, crystal: Crystal) -> list[Plane]:
    """The planes of the crystal that the slab could be. More than one means that it is unclear."""
    layers, bulk = stacking.layers_of(slab, geometry.surface(slab)), crystal.primitive
    placings = _placings(crystal, layers.basis[:2].round(3).tobytes())
    found = [fit for each in placings if (fit := _fit(layers, bulk, *each))]
    found.sort(key=lambda fit: fit.misfit)
    best: dict[tuple[int, ...], _Fit] = {}
    for fit in found:
        if fit.misfit < _MARGIN * found[0].misfit + 0.01:
            best.setdefault(fit.miller, fit)
    return [
        Plane(fit.miller, _termination(crystal, fit, layers.numbers), fit.misfit)
        for fit in best.values()
    ]


@functools.lru_cache(maxsize=1024)
def _placings(crystal: Crystal, plane: bytes) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """Each way to lay the surface cell in the crystal that symmetry does not repeat."""
    cells = stacking.cells_like(crystal.primitive.cell, np.frombuffer(plane).reshape(2, 3))
    found, seen = [], np.empty((0, 3, 3))
    for basis in stacking.placings([] if cells is None else cells):
        if not (abs(seen - basis).max(axis=(1, 2)) < 1e-3).any():
            seen = np.concatenate([seen, basis @ crystal.rotations.transpose(0, 2, 1)])
            found.append((_miller(crystal, basis[2]), basis))
    return found


def _miller(crystal: Crystal, normal: np.ndarray) -> tuple[int, ...]:
    """The simplest indices of the family, as `build` chooses them."""
    family = crystal.rotations @ normal @ crystal.conventional.T
    family = np.concatenate([family, -family]) / abs(family[0])[abs(family[0]) > 1e-6].min()
    scales = itertools.count(1)
    scale = next(
        n for n in scales if n > 200 or np.allclose(n * family, np.rint(n * family), atol=1e-3)
    )
    indices = map(tuple, np.rint(scale * family).astype(int).tolist())
    return min(indices, key=lambda m: (sum(i < 0 for i in m), sum(map(abs, m)), [-i for i in m]))


def _fit(
    layers: stacking.Layers, bulk: Structure, miller: tuple[int, ...], basis: np.ndarray
) -> _Fit | None:
    positions, inverse = layers.coordinates @ basis, np.linalg.inv(bulk.cell)
    alike, atoms = layers.numbers[:, None] == bulk.numbers, np.arange(len(positions))
    best = None
    for origin in bulk.positions[alike[0]]:
        placed = positions + origin
        for _ in range(2):  # The first atom is off its site too.
            apart = (placed[:, None] - bulk.positions) @ inverse
            apart = (apart - np.rint(apart)) @ bulk.cell
            moves = apart[atoms, np.where(alike, (apart**2).sum(axis=2), np.inf).argmin(axis=1)]
            sites, placed = placed - moves, placed - moves.mean(axis=0)
        misfit = float(np.sqrt(((placed - sites) ** 2).sum(axis=1).mean()))
        if best is None or misfit < best.misfit:
            best = _Fit(misfit, miller, basis, sites)
    spacing = (bulk.volume / len(bulk)) ** (1 / 3)
    return best if best and best.misfit < _FURTHEST * spacing else None


def _termination(crystal: Crystal, fit: _Fit, numbers: np.ndarray) -> int | None:
    """The place among `build`'s cuts of the one that leaves the slab's two faces."""
    normal, bulk = fit.basis[2], crystal.primitive
    own, spacing, cuts = _cuts(crystal, fit.miller)
    heights = fit.sites @ normal
    low, high = heights.min() - NARROWEST_GAP / 2, heights.max() + NARROWEST_GAP / 2
    # Every site between the faces must be filled, and once.
    levels = (bulk.positions @ normal - low) % spacing + low
    per_level = np.linalg.norm(np.cross(*fit.basis[:2])) * spacing / bulk.volume
    room = per_level * (np.floor((high - levels) / spacing) + 1).sum()
    places = np.rint((fit.sites - fit.sites[0]) @ np.linalg.inv(fit.basis) * 720) % [720, 720, 1e9]
    if not round(room) == len(numbers) == len(np.unique(places, axis=0)):
        return None
    # Each face lies under a gap, and both gaps must be the same cut.
    below = low - ((low - levels) % spacing).min() / 2
    above = high + ((levels - high) % spacing).min() / 2
    (signs, shifts), levels = cut.turning(crystal, normal, own), bulk.positions @ own
    found = {_which(signs * face + shifts, cuts, levels, spacing) for face in (below, above)}
    return found.pop() if len(found) == 1 else None


@functools.lru_cache(maxsize=1024)
def _cuts(crystal: Crystal, miller: tuple[int, ...]) -> tuple[np.ndarray, float, list[float]]:
    """The plane's normal, the rise after which the crystal repeats, and the heights of its cuts."""
    direction = np.linalg.solve(crystal.conventional, miller)
    direction /= np.linalg.norm(direction)
    rises = crystal.primitive.cell @ direction
    # The least rise of a lattice vector, by Euclid's algorithm.
    spacing = 0.0
    for rise in abs(rises):
        while rise > 1e-4:
            spacing, rise = rise, abs(spacing - round(spacing / rise) * rise)
    heights = (crystal.primitive.positions @ direction + 1e-7) % spacing
    return direction, spacing, cut.cuts(crystal, direction, heights, spacing)


def _which(images: np.ndarray, cuts: list[float], levels: np.ndarray, spacing: float) -> int | None:
    """The cut that lies in the same gap as one of `images`."""

    def gap(heights: np.ndarray | float) -> np.ndarray:
        return np.searchsorted(np.sort(levels % spacing), np.mod(heights, spacing)) % len(levels)

    return next((term for term, height in enumerate(cuts) if gap(height) in gap(images)), None)
