"""Structures like a test slab and its bulk, to label and to train on. None is a test structure."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure

#: Every relative is strained, along each axis by between these two amounts of either sign.
LEAST_STRAIN, MOST_STRAIN = 0.01, 0.03
#: In Å, the standard deviation of a rattle.
RATTLE = 0.08
#: In Å, how near a layer's copy must land to count as the same.
_SAME = 0.02


def of(
    slab: Structure, bulk: Structure, random: np.random.Generator
) -> Iterator[tuple[str, Structure]]:
    """Each with its kind. Another thickness may be a test slab too, so it is strained."""
    for kind, each in (*_thicknesses(slab), ("strained slab", slab), ("strained bulk", bulk)):
        yield kind, _strained(each, random)
    # One atom in a cell has no forces to learn, however it is moved.
    larger = Structure.of(bulk.atoms().repeat(2 if len(bulk) < 3 else 1))
    for kind, each in (("rattled slab", slab), ("rattled slab", slab), ("rattled bulk", larger)):
        made = _strained(each, random)
        rattle = random.normal(0, RATTLE, made.positions.shape)
        yield kind, replace(made, positions=made.positions + rattle)


def _strained(structure: Structure, random: np.random.Generator) -> Structure:
    stretch = 1 + random.choice([-1, 1], 3) * random.uniform(LEAST_STRAIN, MOST_STRAIN, 3)
    return replace(
        structure, positions=structure.positions * stretch, cell=structure.cell * stretch
    )


def _thicknesses(slab: Structure) -> Iterator[tuple[str, Structure]]:
    """With one repeat of its layers more, and one fewer. A relaxed slab does not repeat."""
    axis = geometry.surface(slab).axis
    upward = np.linalg.inv(slab.cell)[:, axis]
    whole = geometry.in_one_piece(slab, axis)
    if (step := _repeat(slab, whole, upward / np.linalg.norm(upward))) is None:
        return
    heights, rise = whole @ upward, step @ upward
    top = heights > heights.max() - rise + _SAME * np.linalg.norm(upward)
    for kind, sign in (("thicker slab", 1), ("thinner slab", -1)):
        cell = slab.cell.copy()
        cell[axis] *= 1 + sign * rise
        atoms = np.append(range(len(slab)), np.flatnonzero(top)) if sign > 0 else ~top
        positions = np.vstack([whole, whole[top] + step]) if sign > 0 else whole[~top]
        fixed = None if slab.fixed is None else slab.fixed[atoms]
        yield kind, Structure(slab.numbers[atoms], positions, cell, fixed)


def _repeat(slab: Structure, whole: np.ndarray, normal: np.ndarray) -> np.ndarray | None:
    """The shortest step up that takes the slab's lower part onto its upper, keeping the formula."""
    heights, inverse = whole @ normal, np.linalg.inv(slab.cell)
    lowest, alike = heights.argmin(), slab.numbers[:, None] == slab.numbers
    for atom in heights.argsort():
        step = whole[atom] - whole[lowest]
        inside = heights + step @ normal < heights.max() + _SAME
        if not alike[lowest, atom] or step @ normal < 0.1 or 2 * inside.sum() < len(slab):
            continue
        apart = ((whole[inside] + step)[:, None] - whole) @ inverse
        lands = np.linalg.norm((apart - np.rint(apart)) @ slab.cell, axis=2) < _SAME
        counts, kept = (np.bincount(n, minlength=119) for n in (slab.numbers, slab.numbers[inside]))
        is_stoichiometric = (counts * inside.sum() == kept * len(slab)).all()
        if is_stoichiometric and (lands & alike[inside]).any(axis=1).all():
            return step
    return None
