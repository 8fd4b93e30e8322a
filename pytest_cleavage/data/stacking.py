"""Whether a slab was cut from the crystal that is given as its bulk.

Relaxing or reconstructing a slab moves its atoms, but leaves its surface cell a cell of the bulk's
lattice. So the lattice is always compared, and the atoms only where the slab's layers repeat,
which shows what crystal it is a piece of.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import spglib

from pytest_cleavage.core.geometry import Surface
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.symmetry import SYMPREC, ask_spglib, spglib_cell

#: By how much the surface cell may differ from the bulk's.
MOST_STRAIN = 0.01
# Bounds on the work. Beyond them a slab is given the benefit of the doubt.
_MOST_SITES, _MOST_PROBES, _MOST_VECTORS, _MOST_CELLS = 200, 48, 500_000, 2_000


class _Test(NamedTuple):
    """If the atoms below the skin repeat, they must lie on the bulk's sites. Lengths are in Å."""

    skin: float
    repeats_within: float
    #: The layers must be this many repeats thick and 1 Å more, or symmetry alone may repeat them.
    fewest_repeats: int
    slack: float
    stretch: float  # more slack for each Å from the middle layer


_UNRELAXED = _Test(skin=0, repeats_within=0.005, fewest_repeats=2, slack=0.02, stretch=0.015)
_THIN = _Test(skin=0, repeats_within=0.005, fewest_repeats=1, slack=0.9, stretch=0.1)
_RELAXED = _Test(skin=0.5, repeats_within=0.15, fewest_repeats=1, slack=0.9, stretch=0.1)
_PAIRED = _UNRELAXED._replace(slack=0.3)


class Layers(NamedTuple):
    """Atoms from the middle of a slab outwards, measured from the first."""

    numbers: np.ndarray
    #: In units of the two surface vectors, and then in Å along the normal.
    coordinates: np.ndarray
    basis: np.ndarray


def mismatch(slab: Structure, surface: Surface, bulk: Structure) -> str | None:
    """Why the slab cannot be a piece of the bulk, if it cannot."""
    layers = layers_of(slab, surface)
    plane = layers.basis[:2]
    # Most sets give a bulk whose first two vectors are the slab's, which spares the search.
    own = bulk.cell[None, :2]
    if congruent(own, plane)[0] and _on_sites(layers, bulk, own, _UNRELAXED):
        return None
    crystal = _primitive(bulk.to_bytes())
    cells = cells_like(crystal.cell, plane)
    if cells is None:
        return None
    if not len(cells):
        return (
            f"the slab's surface cell is not within {MOST_STRAIN:.0%} of any in its bulk, "
            "which is strained or another crystal"
        )
    for test in (_UNRELAXED, _THIN, _RELAXED):
        inner = _below(layers, test.skin)
        if not len(inner.numbers) or _on_sites(inner, crystal, cells, test):
            return None
        if (step := _repeat(inner, test)) is None:
            continue
        # Relaxing can pair the layers up. They then stay near their sites, with the bulk's repeat.
        repeat = Layers(inner.numbers[[0, 0]], np.array([np.zeros(3), step]), inner.basis)
        if _on_sites(repeat, crystal, cells, test) and _on_sites(inner, crystal, cells, _PAIRED):
            return None
        return "the slab's layers are not those of its bulk, which is strained or a polymorph"
    return None


def closed(slab: Structure, surface: Surface, bulk: Structure) -> Structure | None:
    """The bulk as the slab's atoms with no vacuum, or None if they are not a piece of it.

    The first two vectors are the surface's, and the cut lies between the cell's top and bottom.
    """
    layers, crystal = layers_of(slab, surface), _primitive(bulk.to_bytes())
    cells = cells_like(crystal.cell, layers.basis[:2])
    if cells is None or len(crystal) > _MOST_SITES:
        return None
    for basis in placings(cells):
        height = len(slab) / len(crystal) * crystal.volume / abs(np.linalg.det(basis))
        vectors = (np.indices((9, 9, 9)).reshape(3, -1).T - 4) @ crystal.cell @ np.linalg.inv(basis)
        rising = vectors[vectors[:, 2] > 0.01]
        repeats = height / rising[:, 2]
        spans = (rising * repeats[:, None])[abs(repeats - np.rint(repeats)) < 1e-3]
        fits = np.ptp(layers.coordinates[:, 2]) < height - 0.01
        if len(spans) and fits and _lie_on_sites(layers, crystal, basis, _UNRELAXED):
            span = spans[0] - [*np.floor(spans[0, :2] + 0.501), 0]
            coordinates = layers.coordinates - [0, 0, layers.coordinates[:, 2].min()]
            cell = np.array([*layers.basis[:2], span @ layers.basis])
            return Structure(layers.numbers, coordinates @ layers.basis, cell)
    return None


def layers_of(slab: Structure, surface: Surface) -> Layers:
    plane = slab.cell[[axis for axis in range(3) if axis != surface.axis]]
    basis = _with_normal(plane)
    levels = slab.fractional[:, surface.axis]
    ordered = np.sort(levels % 1)
    gaps = np.concatenate([ordered[1:], ordered[:1] + 1]) - ordered
    vacuum = ordered[gaps.argmax()] + gaps.max() / 2
    whole = slab.positions - np.floor(levels - vacuum)[:, None] * slab.cell[surface.axis]
    coordinates = whole @ np.linalg.inv(basis)
    heights = coordinates[:, 2]
    order = abs(heights - (heights.max() + heights.min()) / 2).argsort()
    return Layers(slab.numbers[order], coordinates[order] - coordinates[order[0]], basis)


def _below(layers: Layers, skin: float) -> Layers:
    heights = layers.coordinates[:, 2]
    kept = (heights >= heights.min() + skin) & (heights <= heights.max() - skin)
    return Layers(layers.numbers[kept], layers.coordinates[kept], layers.basis)


def _with_normal(plane: np.ndarray) -> np.ndarray:
    (a, b, c), (d, e, f) = plane.tolist()  # np.cross is slow for one pair.
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    return np.array([*plane, normal / np.sqrt(normal @ normal)])


@functools.lru_cache(maxsize=16)  # A plane's terminations, and often a material, share a bulk.
def _primitive(parts: tuple[bytes, bytes, bytes, bytes]) -> Structure:
    """Found loosely, since a supercell may have been written with few digits."""
    bulk = Structure.from_bytes(*parts)
    if np.gcd.reduce(np.bincount(bulk.numbers)) > 1:
        options = {"to_primitive": True, "no_idealize": True, "symprec": SYMPREC / 10}
        if found := ask_spglib(spglib.standardize_cell, spglib_cell(bulk), **options):
            bulk = Structure(found[2], found[1] @ found[0], found[0])
    reduced = ask_spglib(spglib.niggli_reduce, bulk.cell)
    return bulk if reduced is None else Structure(bulk.numbers, bulk.positions, reduced)


def _reduction(plane: np.ndarray) -> np.ndarray:
    """The whole-number matrix that gives a plane its shortest vectors, by Gauss's algorithm."""
    change = np.eye(2)
    while True:
        a, b = change @ plane
        if a @ a > b @ b:
            change, a, b = change[::-1].copy(), b, a
        if abs(steps := a @ b / (a @ a)) < 0.501:
            return change
        change[1] -= round(steps) * change[0]


def cells_like(lattice: np.ndarray, plane: np.ndarray) -> np.ndarray | None:
    """The pairs of lattice vectors that have the shape of `plane`, or None if too many to try."""
    change = _reduction(plane)
    plane = change @ plane
    lengths = np.linalg.norm(plane, axis=1)
    reach = (1 + MOST_STRAIN) * lengths.max() * np.linalg.norm(np.linalg.inv(lattice), axis=0)
    if np.prod(2 * reach + 1) > _MOST_VECTORS:
        return None
    steps = reach.astype(int)
    vectors = (np.indices(2 * steps + 1).reshape(3, -1).T - steps) @ lattice
    sizes = np.linalg.norm(vectors, axis=1)
    first, second = (vectors[abs(sizes / length - 1) <= MOST_STRAIN] for length in lengths)
    if len(first) * len(second) > _MOST_VECTORS:
        return None
    pairs = np.stack(np.broadcast_arrays(first[:, None], second[None]), axis=2).reshape(-1, 2, 3)
    pairs = pairs[congruent(pairs, plane)]
    return np.linalg.inv(change) @ pairs if len(pairs) <= _MOST_CELLS else None


def congruent(pairs: np.ndarray, plane: np.ndarray) -> np.ndarray:
    metric = plane @ plane.T
    scale = np.sqrt(np.outer(metric.diagonal(), metric.diagonal()))
    return (abs(pairs @ pairs.transpose(0, 2, 1) - metric) <= 2 * MOST_STRAIN * scale).all((1, 2))


def _on_sites(layers: Layers, bulk: Structure, cells: np.ndarray, test: _Test) -> bool:
    """Whether the layers lie on the bulk's sites, with one of `cells` as their surface cell."""
    return len(bulk) > _MOST_SITES or any(
        _lie_on_sites(layers, bulk, basis, test) for basis in placings(cells)
    )


def _lie_on_sites(layers: Layers, bulk: Structure, basis: np.ndarray, test: _Test) -> bool:
    every = -(-len(layers.numbers) // _MOST_PROBES)
    numbers, coordinates = layers.numbers[::every], layers.coordinates[::every]
    allowed = (test.slack + test.stretch * abs(coordinates[:, 2])) ** 2
    inverse = np.linalg.inv(bulk.cell)
    sites, alike = bulk.positions @ inverse, numbers[:, None] == bulk.numbers
    offsets = (coordinates @ basis @ inverse)[:, None] - sites
    for origin in sites[alike[0]]:
        apart = offsets + origin
        squares = (((apart - np.rint(apart)) @ bulk.cell) ** 2).sum(axis=2)
        if ((squares <= allowed[:, None]) & alike).any(axis=1).all():
            return True
    return False


def placings(cells: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Each cell with either normal: a crystal's mirror image has the same energy."""
    for cell in cells:
        basis = _with_normal(cell)
        yield basis
        yield basis * [[1], [1], [-1]]


def _repeat(layers: Layers, test: _Test) -> np.ndarray | None:
    """A step across the layers that takes every atom, up and down, onto one like it."""
    numbers, coordinates = layers.numbers, layers.coordinates
    heights = coordinates[:, 2]
    longest = (np.ptp(heights) - 1) / test.fewest_repeats
    lowest = heights.argmin()
    rises = heights - heights[lowest]
    possible = (numbers == numbers[lowest]) & (rises > 0.3) & (rises <= longest)
    probes = slice(None, None, -(-len(numbers) // _MOST_PROBES))

    def lands(step: np.ndarray) -> bool:
        moved = coordinates[probes] + step
        inside = (moved[:, 2] > heights.min() - 0.3) & (moved[:, 2] < heights.max() + 0.3)
        apart = moved[inside, None] - coordinates
        apart[..., :2] -= np.rint(apart[..., :2])
        near = np.linalg.norm(apart @ layers.basis, axis=2) <= test.repeats_within
        return bool((near & (numbers[probes][inside, None] == numbers)).any(axis=1).all())

    steps = itertools.islice(coordinates[possible] - coordinates[lowest], _MOST_SITES)
    return next((step for step in steps if lands(step) and lands(-step)), None)
