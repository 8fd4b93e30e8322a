"""Crystals for `init`: stable prototypes of some elements, or those behind a training set."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import spglib
from ase import Atoms
from ase.data import covalent_radii, reference_states
from ase.spacegroup import crystal as from_sites
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram
from pymatgen.core import Composition

from pytest_cleavage.build.cut import Crystal
from pytest_cleavage.core import project, reduce
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.symmetry import SYMPREC, ask_spglib, spglib_cell
from pytest_cleavage.data.loose import Frame
from pytest_cleavage.data.slab_record import formula
from pytest_cleavage.own_data import likeness
from pytest_cleavage.own_data.teacher import Teacher

#: Their own solids are molecules, of which no prototype here is one.
GASES = frozenset({"H", "N", "O", "F", "Cl", "Br", "I", "He", "Ne", "Ar", "Kr", "Xe"})
MOST_CRYSTALS = 12
#: In eV an atom above the convex hull: a crystal that counts as stable, and one worth relaxing.
_STABLE, _HOPEFUL = 0.1, 0.4
#: The nearest atoms are tried at these shares of a covalent bond's length.
_BONDS = (0.88, 0.96, 1.04, 1.14, 1.26)
#: Of each formula, so many frames are sorted into crystals, and so many of those are kept.
_MOST_FRAMES, _MOST_POLYMORPHS = 200, 3
_MOST_ATOMS = 40

Found = tuple[Structure, float]


def of_elements(elements: Collection[str], teacher: Teacher) -> list[Crystal]:
    """For each formula the lowest prototype, if it is near the hull. The nearest come first."""
    starts = list(_prototypes(sorted(elements)))
    sized = _at_best_size(starts, teacher)
    dimers = [_dimer(symbol) for symbol in sorted(GASES.intersection(elements))]
    gases = _at_best_size(dimers, teacher)
    hopeful = _near_hull(sized, gases, _HOPEFUL, 3)[: 2 * MOST_CRYSTALS]
    relaxed = [teacher.relaxed(each) for each in progress_bar(hopeful, "Relaxing crystals")]
    # The unrelaxed elements keep the hull whole, should all of one's relaxations fail.
    ends = [each for each in sized if len(each[0].elements) == 1]
    stable = _near_hull(list(filter(None, relaxed)), gases + ends, _STABLE, 1)
    return _distinct(stable)[:MOST_CRYSTALS]


@functools.cache
def _prototype_tables() -> dict[Any, Any]:
    return project.read_toml(Path(__file__).with_name("prototypes.toml"))


def _prototypes(elements: Sequence[str]) -> Iterator[Structure]:
    for table in _prototype_tables().values():
        kinds = table.get("elements", range(len(table["sites"])))
        angle = 120 if 143 <= table["group"] <= 194 else 90
        cell = [5, 5, 5 * table.get("c", 1), 90, 90, angle]
        for chosen in itertools.permutations(elements, max(kinds) + 1):
            if not GASES.issuperset(chosen):
                symbols = [chosen[kind] for kind in kinds]
                atoms = from_sites(symbols, table["sites"], spacegroup=table["group"], cellpar=cell)
                yield reduce.primitive(Structure.of(atoms))


def _dimer(symbol: str) -> Structure:
    return Structure.of(Atoms([symbol] * 2, [[0, 0, 0], [0, 0, 1]], cell=[16] * 3))


def _at_best_size(structures: Sequence[Structure], teacher: Teacher) -> list[Found]:
    found = []
    for structure in progress_bar(structures, "Trying prototypes"):
        factors = np.divide(_BONDS, _closeness(structure))
        energies = teacher.rough_energies([_scaled(structure, each) for each in factors])
        # The first minimum on the way in, since a model may have a hole behind it.
        place = len(factors) - 1
        while place and energies[place - 1] < energies[place]:
            place -= 1
        factor, energy, near = factors[place], energies[place], slice(place - 1, place + 2)
        if 0 < place < len(factors) - 1 and np.isfinite(energies[near]).all():
            # An energy is nearer to a parabola in the inverse cube of a length.
            parabola = np.polyfit(factors[near] ** -3, energies[near], 2)
            lowest = -parabola[1] / (2 * parabola[0]) if parabola[0] > 0 else factor**-3
            factor, energy = lowest ** (-1 / 3), np.polyval(parabola, lowest)
        found += [(_scaled(structure, factor), float(energy))] * bool(np.isfinite(energy))
    return found


def _closeness(structure: Structure) -> float:
    """The least distance between two atoms, as a share of their covalent bond's length."""
    images = np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ structure.cell
    apart = structure.positions[:, None, None] - structure.positions[:, None] + images
    radii = covalent_radii[structure.numbers]
    shares = np.linalg.norm(apart, axis=3) / np.add.outer(radii, radii)[..., None]
    # Large cations lie closer than their covalent radii, so bonds between unlike atoms decide.
    unlike = np.not_equal.outer(structure.numbers, structure.numbers)
    return float(shares[unlike].min() if unlike.any() else shares[shares > 0].min())


def _scaled(structure: Structure, factor: float) -> Structure:
    return replace(structure, positions=factor * structure.positions, cell=factor * structure.cell)


def _near_hull(
    found: Sequence[Found], others: Sequence[Found], most: float, each: int
) -> list[Structure]:
    """Of each formula the lowest few, if within `most` of the hull or all that an element has."""
    entries = [PDEntry(Composition(formula(s)), energy * len(s)) for s, energy in (*found, *others)]
    if not found:
        return []
    hull = PhaseDiagram(entries)
    heights = [
        (hull.get_e_above_hull(entry) or 0.0) - _STABLE * _is_observed(structure)
        for entry, (structure, _) in zip(entries, found, strict=False)
    ]
    kept: list[Structure] = []
    for place in np.argsort(heights, kind="stable"):
        structure = found[place][0]
        same = sum(formula(other, True) == formula(structure, True) for other in kept)
        is_needed = not structure.elements <= set().union(*(other.elements for other in kept))
        if same < each and (heights[place] < most or is_needed):
            kept.append(structure)
    return kept


def _is_observed(structure: Structure) -> bool:
    """Whether it is an element's real crystal. Models often put another a little lower."""
    if len(structure.elements) > 1:
        return False
    lattice = (reference_states[structure.numbers[0]] or {}).get("symmetry")
    found = ask_spglib(spglib.get_symmetry_dataset, spglib_cell(structure), symprec=SYMPREC)
    return bool(found) and found.number == _prototype_tables().get(lattice, {}).get("group")


def behind(frames: Iterable[Frame], teacher: Teacher) -> list[Crystal]:
    """The distinct crystals of which the bulk frames are rattled or strained copies."""
    by_formula: dict[str, list[Frame]] = defaultdict(list)
    for frame in frames:
        if len(frame.given) and frame.kind == "bulk" and not frame.given.elements <= GASES:
            by_formula[formula(frame.given, empirical=True)].append(frame)
    starts: list[Structure] = []
    for own in sorted(by_formula.values(), key=len, reverse=True):
        if len(starts) >= 2 * MOST_CRYSTALS:
            break
        own.sort(key=likeness.per_atom)
        spread = own[:_MOST_FRAMES] + own[_MOST_FRAMES :: len(own) // _MOST_FRAMES + 1]
        copies: dict[Frame, list[Frame]] = defaultdict(list)
        for frame, leader in likeness.with_leaders(spread, lambda each: len(each.given)):
            copies[leader].append(frame)
        ideal = filter(None, map(_ideal, itertools.islice(copies.values(), 4 * _MOST_POLYMORPHS)))
        starts += [crystal.primitive for crystal in _distinct(ideal)[:_MOST_POLYMORPHS]]
    relaxed = filter(None, map(teacher.relaxed, progress_bar(starts, "Relaxing crystals")))
    return _distinct(structure for structure, _ in relaxed)[:MOST_CRYSTALS]


def _ideal(copies: Sequence[Frame]) -> Structure | None:
    """The simplest crystal that some of the lowest frames are near, if one is small enough."""
    found = []
    for frame, symprec in itertools.product(copies[:4], (0.1, 0.3, 0.5)):
        with suppress(ValueError):
            crystal = Crystal.of(reduce.least_skewed(frame.structure), symprec)
            found += [crystal] if crystal.space_group > 2 else []
    best = min(found, key=lambda each: (len(each.primitive), -len(each.rotations)), default=None)
    return best.primitive if best and len(best.primitive) <= _MOST_ATOMS else None


def _distinct(structures: Iterable[Structure]) -> list[Crystal]:
    """Of those with one formula and space group, the first."""
    found: dict[tuple[str, int], Crystal] = {}
    for structure in structures:
        with suppress(ValueError):
            crystal = Crystal.of(structure, SYMPREC)
            found.setdefault((crystal.formula, crystal.space_group), crystal)
    return list(found.values())
