"""Small structures of a model's own elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers, covalent_radii

#: In Å: beyond any short-range model's cutoff.
FAR = 14.0

_FCC = (1 - np.eye(3)) / 2
#: Each kind's cell, and where its second atom is. For each atom, the elements that suit it best.
_CRYSTALS = {
    "metallic": (np.eye(3), 0.5 * np.ones(3), "Al Ti Fe Cu Li", "Ni Pt Pd Cu Fe Al"),
    "covalent": (_FCC, 0.25 * np.ones(3), "Ga Si Zn Al Ge C", "As P S Se N Si C"),
    "ionic": (_FCC, np.array([0.5, 0, 0]), "Mg Li Na Ca K", "O F Cl S N"),
}
KINDS = tuple(_CRYSTALS)
#: Its six components differ in size, so that no two stresses can be confused unseen.
_STRAIN = np.eye(3) + [[-0.04, 0.05, -0.02], [0.05, 0.01, 0.035], [-0.02, 0.035, -0.015]]
_RATTLE = np.array([[0, 0, 0], [12, -7, 4], [-5, 9, 13], [8, 11, -10]]) / 100
#: In Å³ an atom. Hydrogen's radius would give thousands of neighbours.
_LEAST_VOLUME = 6.0
_MOST_PAIRS = 55


def radius(symbol: str) -> float:
    return float(covalent_radii[atomic_numbers[symbol]])


def ideal(kind: str, elements: Sequence[str]) -> Atoms:
    """Two atoms. A model that lacks the usual elements gets its largest and its smallest."""
    cell, site, firsts, seconds = _CRYSTALS[kind]
    by_size = sorted(elements, key=radius)
    pair = _first_known(firsts, by_size[::-1]), _first_known(seconds, by_size)
    edge = 1.02 * sum(map(radius, pair)) / np.linalg.norm(site)
    edge = max(edge, (2 * _LEAST_VOLUME / np.linalg.det(cell)) ** (1 / 3))
    return Atoms(pair, [[0, 0, 0], edge * site], cell=edge * cell, pbc=True)


def rattled(kind: str, elements: Sequence[str]) -> Atoms:
    """With no symmetry. The covalent one has four atoms, of three elements in no order."""
    atoms = ideal(kind, elements)
    if kind == "covalent":
        atoms = atoms.repeat((2, 1, 1))
        like = radius(atoms.symbols[3])
        others = sorted(set(elements) - set(atoms.symbols))
        fitting = [each for each in others if abs(radius(each) - like) < 0.15]
        atoms.symbols[3] = _first_known(_CRYSTALS[kind][3], [*fitting, atoms.symbols[3]])
    atoms.set_cell(atoms.cell @ _STRAIN, scale_atoms=True)
    atoms.positions += _RATTLE[: len(atoms)] + 0.3
    atoms.wrap()
    return atoms


def close_packed(elements: Sequence[str], stretch: float) -> Atoms:
    """One atom."""
    symbol = ideal("metallic", elements).symbols[0]
    edge = max(8**0.5 * radius(symbol), (4 * _LEAST_VOLUME) ** (1 / 3))
    return Atoms(symbol, cell=stretch * edge * _FCC, pbc=True)


def with_vacuum(atoms: Atoms, periodic: Sequence[bool]) -> Atoms:
    """Periodic along every axis, but too long along the others for its images to be felt."""
    padded = atoms.copy()
    heights = 1 / np.linalg.norm(atoms.cell.reciprocal(), axis=1)
    padded.set_cell(atoms.cell.array * np.where(periodic, 1, 1 + FAR / heights)[:, None])
    return padded


def apart(fragments: Sequence[Atoms]) -> Atoms:
    """In one periodic box, out of one another's reach."""
    side = math.ceil(len(fragments) ** (1 / 3) - 1e-9)
    step = FAR + max(np.ptp(each.positions, axis=0).max() for each in fragments)
    corners = step * np.array(list(itertools.product(range(side), repeat=3)))
    positions = [
        each.positions - each.positions.min(axis=0) + corner + 1
        for each, corner in zip(fragments, corners, strict=False)
    ]
    numbers = np.concatenate([each.numbers for each in fragments])
    return Atoms(numbers, np.concatenate(positions), cell=[side * step] * 3, pbc=True)


def dimer(pair: Sequence[str], share: float, axis: int = 0) -> Atoms:
    """At this share of a covalent bond's length."""
    return Atoms(pair, [[0, 0, 0], share * sum(map(radius, pair)) * np.eye(3)[axis]])


def dimers(elements: Sequence[str], share: float) -> list[Atoms]:
    """Every pair of a few elements. Of many, as few pairs as hold them all."""
    ordered = sorted(elements, key=atomic_numbers.__getitem__)
    pairs = list(itertools.combinations_with_replacement(ordered, 2))
    if len(pairs) > _MOST_PAIRS:
        pairs = list(zip(ordered, ordered[len(ordered) // 2 :], strict=False))
    return [dimer(pair, share, number % 3) for number, pair in enumerate(pairs)]


def _first_known(wanted: str, elements: Sequence[str]) -> str:
    return next((symbol for symbol in wanted.split() if symbol in elements), elements[0])
