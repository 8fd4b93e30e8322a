"""Every distinct plane of a crystal, and every distinct cut along each.

pymatgen gives the standard cell and the symmetry. Its list of planes is not used: that goes by
the lattice's symmetry, and so merges planes that differ in a crystal with less.
"""

from __future__ import annotations

import itertools
import math
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import spglib
from ase.geometry import minkowski_reduce
from pymatgen.core import Composition
from pymatgen.core import Structure as PymatgenStructure
from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

from pytest_cleavage.build.fixed_atoms import Rule
from pytest_cleavage.build.magnetism import Order
from pytest_cleavage.build.polarity import is_polar
from pytest_cleavage.build.surface import K_LENGTH, K_LENGTH_OF_ELEMENT, Calculation, Surface
from pytest_cleavage.core import reduce
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.symmetry import ask_spglib, spglib_cell

MOST_SLAB_ATOMS = 2_000
#: Atoms whose heights differ by less than this, in Å, are one layer, which is never split.
NARROWEST_GAP = 0.1


@dataclass(frozen=True)
class Settings:
    """Lengths are in Å."""

    max_index: int
    thickness: float
    vacuum: float
    k_length: float | None = None
    #: Whether each surface gets the calculations of its decohesion curve.
    decohesion: bool = False


@dataclass(frozen=True, eq=False)
class Crystal:
    """A crystal made exactly symmetric, in the frame of its standard conventional cell."""

    formula: str
    space_group: int
    conventional: np.ndarray
    primitive: Structure
    rotations: np.ndarray  # Cartesian, as are the translations
    translations: np.ndarray
    #: What the atomic numbers of `primitive` stand for.
    order: Order
    fixes: Rule | None = None

    @classmethod
    def of(cls, structure: Structure, symprec: float, moments: np.ndarray | None = None) -> Crystal:
        """Raises ValueError if no symmetry can be found."""
        formula = Composition(Counter(structure.numbers.tolist())).reduced_formula
        order, structure = Order.of(structure, moments)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # spglib warns of its own future.
            analyzer = _analyzer(structure, symprec)
            cell = analyzer.get_conventional_standard_structure()
            primitive = _primitive(
                Structure(np.array(cell.atomic_numbers), cell.cart_coords, cell.lattice.matrix)
            )
            operations = _analyzer(primitive, reduce.TOLERANCE).get_symmetry_operations(True)
            return cls(
                formula,
                analyzer.get_space_group_number(),
                cell.lattice.matrix,
                primitive,
                np.array([operation.rotation_matrix for operation in operations]),
                np.array([operation.translation_vector for operation in operations]),
                order,
            )


def surfaces(name: str, crystal: Crystal, settings: Settings) -> Iterator[Surface]:
    for miller, normal in _planes(crystal, settings.max_index):
        bulk = _oriented(crystal.primitive, miller @ np.linalg.inv(crystal.conventional).T)
        spacing = bulk.cell[2, 2]
        repeats = max(2, _ceil(settings.thickness / spacing))
        if settings.decohesion:
            repeats = _upright(bulk, repeats)
        if repeats * len(bulk) > MOST_SLAB_ATOMS:
            raise CleavageError(
                f"The {miller} slab of {name} would have {repeats * len(bulk):,} atoms; the limit "
                f"is {MOST_SLAB_ATOMS:,}. Lower --max-index or --thickness."
            )
        in_plane = np.linalg.norm(np.linalg.inv(bulk.cell[:2, :2]), axis=0)
        real_bulk, moments = crystal.order.restore(bulk)
        is_element = len(set(real_bulk.numbers)) == 1
        k_length = settings.k_length or (K_LENGTH_OF_ELEMENT if is_element else K_LENGTH)
        mesh = [_ceil(k_length * length) for length in (*in_plane, 1 / spacing)]
        reference = Calculation(real_bulk, tuple(mesh), moments=moments)
        for term, height in enumerate(cuts(crystal, normal, bulk.positions[:, 2], spacing)):
            slab, moments = crystal.order.restore(_stack(bulk, height, repeats, settings.vacuum))
            if crystal.fixes and (held := crystal.fixes(slab)).any():
                slab = replace(slab, fixed=np.tile(held[:, None], 3))
            calculation = Calculation(slab, (*mesh[:2], 1), is_polar(slab, real_bulk), moments)
            found = Surface(name, miller, term, calculation, reference)
            yield found.with_curve(k_length) if settings.decohesion else found


def _upright(bulk: Structure, repeats: int) -> int:
    """That many repeats or a few more, if they then stack along the normal.

    In a slanted cell, GPAW makes its grid as fine along the surface as it is long.
    """
    shift = bulk.cell[2, :2] @ np.linalg.inv(bulk.cell[:2, :2])
    counts = range(repeats, repeats + 3)
    return next(
        (n for n in counts if np.allclose(n * shift, np.rint(n * shift), atol=1e-4)), repeats
    )


def _primitive(crystal: Structure) -> Structure:
    """spglib's choice of cell and order of atoms, on which the names of saved results rest."""
    cell, fractional, numbers = spglib_cell(crystal)
    options = {"to_primitive": True, "no_idealize": True, "symprec": reduce.TOLERANCE}
    found = ask_spglib(spglib.standardize_cell, (cell, fractional, numbers), **options)
    if found is not None and len(found[2]) < len(numbers):
        cell, fractional, numbers = found
    return reduce.least_skewed(Structure(numbers, fractional @ cell, cell))


def _analyzer(structure: Structure, symprec: float) -> SpacegroupAnalyzer:
    cell, fractional, numbers = spglib_cell(structure)
    return SpacegroupAnalyzer(PymatgenStructure(cell, numbers.tolist(), fractional), symprec)


def _ceil(value: float) -> int:
    return max(1, math.ceil(value - 1e-9))


def _planes(crystal: Crystal, max_index: int) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """The simplest indices of each family of planes, and its unit normal.

    A slab has two faces, so (h k l) and its opposite are one plane even without inversion.
    """
    indices = itertools.product(range(max_index, -max_index - 1, -1), repeat=3)
    candidates = [miller for miller in indices if math.gcd(*miller) == 1]
    candidates.sort(key=lambda miller: (sum(i < 0 for i in miller), sum(map(abs, miller))))
    seen = np.empty((0, 3))
    for miller in candidates:
        normal = np.linalg.solve(crystal.conventional, miller)
        normal /= np.linalg.norm(normal)
        if not (np.linalg.norm(np.cross(seen, normal), axis=1) < 1e-5).any():
            seen = np.concatenate([seen, crystal.rotations @ normal])
            yield miller, normal


def _oriented(primitive: Structure, reciprocal: np.ndarray) -> Structure:
    """The primitive cell with its first two vectors in the plane, and the normal along z."""
    basis = primitive.cell.copy()
    # A centred lattice's vectors rise by halves or thirds of the conventional layer spacing.
    rise = np.rint(6 * basis @ reciprocal).astype(int)
    while np.count_nonzero(rise) > 1:  # Euclid's algorithm, which keeps the cell primitive.
        low, high = sorted(np.flatnonzero(rise), key=lambda i: abs(rise[i]))[:2]
        steps = rise[high] // rise[low]
        rise[high] -= steps * rise[low]
        basis[high] -= steps * basis[low]
    basis = basis[np.argsort(rise != 0, kind="stable")]
    basis[2] *= np.sign(rise.sum())
    basis = np.array(minkowski_reduce(basis, pbc=[True, True, False])[0])
    basis[:2] = sorted(basis[:2].copy(), key=lambda vector: round(float(vector @ vector), 6))
    basis[1] *= np.sign(np.linalg.det(basis))
    x, z = basis[0] / np.linalg.norm(basis[0]), reciprocal / np.linalg.norm(reciprocal)
    turn = np.array([x, np.cross(z, x), z]).T
    cell = basis @ turn
    cell[2] -= np.rint(cell[2, :2] @ np.linalg.inv(cell[:2, :2]) - 1e-6) @ cell[:2]
    return Structure(primitive.numbers, _wrapped(primitive.positions @ turn, cell), cell)


def _wrapped(positions: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return positions - np.floor(positions @ np.linalg.inv(cell) + 1e-7) @ cell


def cuts(crystal: Crystal, normal: np.ndarray, heights: np.ndarray, spacing: float) -> list[float]:
    """The height of one cut from each set that the space group relates, widest gap first.

    `heights` are those of the atoms within one `spacing`, the rise after which they repeat.
    """
    heights = np.sort(heights)
    gaps = np.diff(heights, append=heights[0] + spacing)
    signs, shifts = turning(crystal, normal, normal)
    found: list[float] = []
    for index in np.argsort(-gaps.round(4), kind="stable")[: np.sum(gaps >= NARROWEST_GAP)]:
        middle = heights[index] + gaps[index] / 2
        apart = np.subtract.outer(signs * middle + shifts, found) / spacing
        if not (abs(apart - np.rint(apart)) * spacing < NARROWEST_GAP / 4).any():
            found.append(middle)
    return found


def turning(crystal: Crystal, normal: np.ndarray, onto: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each symmetry that turns one plane into another, the sign and shift of a height."""
    turned = crystal.rotations @ normal
    fits = np.linalg.norm(np.cross(turned, onto), axis=1) < 1e-5
    return np.rint(turned[fits] @ onto), crystal.translations[fits] @ onto


def _stack(bulk: Structure, cut: float, repeats: int, vacuum: float) -> Structure:
    layer = _wrapped(bulk.positions - [0, 0, cut], bulk.cell)
    positions = np.concatenate([layer + step * bulk.cell[2] for step in range(repeats)])
    numbers = np.tile(bulk.numbers, repeats)
    positions[:, 2] += vacuum / 2 - positions[:, 2].min()
    cell = np.array([*bulk.cell[:2], [0, 0, positions[:, 2].max() + vacuum / 2]])
    order = np.argsort(numbers, kind="stable")  # VASP wants each element in one run.
    return Structure(numbers[order], _wrapped(positions, cell)[order], cell)
