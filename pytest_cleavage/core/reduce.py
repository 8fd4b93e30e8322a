"""The fewest atoms that give the same energy: primitive cells, and crystals that are the same."""

import itertools
from collections.abc import Sequence

import numpy as np
import spglib

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.symmetry import ask_spglib, spglib_cell

#: Atoms this close, in Å, count as the same site. It is far below any real distortion and above
#: the rounding of stored coordinates.
TOLERANCE = 1e-4

_STEPS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])


def reduce_group(
    structures: Sequence[Structure], is_bulk: Sequence[bool]
) -> tuple[list[Structure], list[int]]:
    """Each structure's primitive cell, and the index of the first bulk that is the same crystal."""
    keys = [structure.to_bytes() for structure in structures]  # Terminations repeat their bulk.
    distinct = {key: primitive(s) for key, s in dict(zip(keys, structures, strict=True)).items()}
    primitives = [distinct[key] for key in keys]
    bulks = [index for index, bulk in enumerate(is_bulk) if bulk]
    firsts = dict(zip(bulks, twins([primitives[index] for index in bulks]), strict=True))
    return primitives, [bulks[firsts[i]] if i in firsts else i for i in range(len(structures))]


def primitive(structure: Structure) -> Structure:
    """The same crystal, not rotated, in its smallest and least skewed cell."""
    cell, fractional, numbers = spglib_cell(structure)
    counts = np.bincount(numbers)
    if np.gcd.reduce(counts) > 1:
        found = ask_spglib(
            spglib.standardize_cell,
            (cell, fractional, numbers),
            to_primitive=True,
            no_idealize=True,
            symprec=TOLERANCE,
        )
        if found is not None and len(found[2]) < len(numbers):
            cell, fractional, numbers = found
    basis = ask_spglib(spglib.niggli_reduce, cell)
    if basis is None:
        basis = cell
    wrapped = (fractional @ cell @ np.linalg.inv(basis)) % 1
    return Structure(np.asarray(numbers, np.uint8), wrapped @ basis, basis)


def twins(crystals: Sequence[Structure]) -> list[int]:
    """For each primitive cell, the index of the first that is the same crystal."""
    found: dict[Structure, int] = {}
    for index, crystal in enumerate(crystals):
        if crystal not in found:
            same = (i for i in sorted(set(found.values())) if same_crystal(crystals[i], crystal))
            found[crystal] = next(same, index)
    return [found[crystal] for crystal in crystals]


def same_crystal(a: Structure, b: Structure) -> bool:
    """Whether a rotation and a shift take one reduced primitive cell's atoms onto the other's."""
    if sorted(a.numbers.tolist()) != sorted(b.numbers.tolist()):
        return False
    own = a.fractional
    alike = a.numbers[:, None] == b.numbers[None, :]
    for basis in _congruent_bases(a.cell, b.cell):
        other = b.positions @ np.linalg.inv(basis)
        for origin in other[alike[0]]:
            offsets = (own - own[0])[:, None] - (other - origin)[None, :]
            distances = np.linalg.norm((offsets - np.rint(offsets)) @ a.cell, axis=2)
            if ((distances < TOLERANCE) & alike).any(axis=1).all():
                return True
    return False


def _congruent_bases(wanted: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The bases of `cell`'s lattice that are `wanted`, rotated."""
    vectors = _STEPS @ cell
    sizes, lengths = np.linalg.norm(vectors, axis=1), np.linalg.norm(wanted, axis=1)
    choices = [np.flatnonzero(abs(sizes - length) < TOLERANCE) for length in lengths]
    bases = vectors[np.stack(np.meshgrid(*choices), axis=-1).reshape(-1, 3)]
    # A strain changes the energy in proportion to the stress, so it is held to a tighter bound.
    strain = abs(bases @ bases.transpose(0, 2, 1) - wanted @ wanted.T) / np.outer(lengths, lengths)
    same_hand = np.linalg.det(bases) * np.linalg.det(wanted) > 0
    return bases[(strain < 1e-5).all(axis=(1, 2)) & same_hand]
