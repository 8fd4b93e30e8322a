"""From loose frames to slabs with their bulks. Nothing is guessed, and no frame is lost unseen."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import spglib

from pytest_cleavage.build.crystals import told_apart
from pytest_cleavage.build.cut import Crystal
from pytest_cleavage.core import geometry, reduce
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.core.symmetry import SYMPREC, ask_spglib, spglib_cell
from pytest_cleavage.data import doubts, stacking
from pytest_cleavage.data.loose import Frame, clashes_in
from pytest_cleavage.data.slab_record import formula
from pytest_cleavage.own_data import likeness, planes

#: In eV/Å. A structure with no larger force has been relaxed.
RELAXED = 0.1
#: In meV/Å², by how much the bulks that a slab could have may differ in its reference.
_SAME_REFERENCE = 0.5
#: In eV an atom, the most that another k-mesh explains.
_BY_MESH = 0.1
#: Of a formula's relaxed bulks, the lowest this many are looked at.
_MOST_BULKS = 500
#: In Å: a slab whose atoms are this near to their sites is as cleaved.
_AS_CLEAVED = 0.02
_NO_CUT = "slabs that are no cut of an unstrained bulk here: strained or disordered"


class LeftOut(Exception):
    """Its arguments are what a slab is, in words that others can share, and any detail."""


@dataclass(frozen=True, eq=False)
class Material:
    crystal: Crystal
    #: The lowest frame of the crystal, and any others of the same geometry.
    bulks: list[Frame]


@dataclass(frozen=True, eq=False)
class Pair:
    slab: Frame
    bulk: Frame
    material: Material
    plane: planes.Plane
    reference: float  # meV/Å²


@dataclass
class Paired:
    #: By the name of their material.
    pairs: dict[str, list[Pair]] = field(default_factory=dict)
    #: For each thing that other frames turned out to be, where they are.
    others: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def pair(frames: Iterable[Frame]) -> Paired:
    found = Paired()
    slabs: list[Frame] = []
    bulks: dict[str, list[Frame]] = defaultdict(list)
    for frame in frames:
        if not frame.converged:
            found.others["from runs that did not converge or finish"].append(frame.where)
        elif frame.energy is None:
            found.others["with no energy"].append(frame.where)
        elif frame.kind == "molecule":
            found.others["molecules, clusters, wires or lone atoms"].append(frame.where)
        else:
            (slabs if frame.kind == "slab" else bulks[_formula(frame)]).append(frame)
    materials = functools.cache(lambda name, settings: _materials(bulks.get(name, []), settings))
    surfaces: dict[tuple[Material, tuple[int, ...], int | None], list[Pair]] = defaultdict(list)
    for slab in progress_bar(slabs, "Pairing slabs"):
        try:
            made = _pair(slab, materials(_formula(slab), frozenset(slab.settings.items())))
        except LeftOut as error:
            what, *detail = error.args
            found.others[what].append(" ".join([slab.where, *(f"({each})" for each in detail)]))
        else:
            surfaces[made.material, made.plane.miller, made.plane.term].append(made)
    kept, whole = [], {key[:2] for key in surfaces if key[2] is not None}
    for key, same in surfaces.items():
        if key[2] is None and key[:2] in whole:
            what = "slabs with incomplete layers, of a plane that has whole ones"
            found.others[what] += [each.slab.where for each in same]
            continue
        best, *others = sorted(same, key=_preference)
        found.others["further slabs of a surface that was kept"] += [p.slab.where for p in others]
        # As the reader of a set will. It finds a bulk that is strained along the normal alone.
        if why := stacking.mismatch(
            cut := best.slab.structure, geometry.surface(cut), best.bulk.structure
        ):
            found.others[_NO_CUT].append(f"{best.slab.where} ({why})")
        else:
            kept.append(best)
    used = {each.bulk for each in kept}
    unused = [frame.where for own in bulks.values() for frame in own if frame not in used]
    found.others["other bulks: strained, rattled, repeated or with no slab"] += unused
    own = list(dict.fromkeys(each.material for each in kept))
    names = told_apart([(each.crystal.formula, each.crystal) for each in own])
    for name, material in zip(names, own, strict=True):
        found.pairs[name] = sorted(
            (p for p in kept if p.material is material), key=lambda p: p.plane
        )
    return found


def _formula(frame: Frame) -> str:
    return formula(frame.given, empirical=True)


def _preference(each: Pair) -> tuple[bool, int, float]:
    """The thickest slab as cleaved or, if there is none, the lowest."""
    is_cleaved = each.plane.misfit < _AS_CLEAVED
    layers = round(geometry.surface(each.slab.structure).thickness) if is_cleaved else 0
    return not is_cleaved, -layers, each.reference


def _materials(
    bulks: Sequence[Frame], settings: frozenset[tuple[str, str]]
) -> list[Material] | LeftOut:
    """The crystals among the bulks that were computed with these settings, or why there is none."""
    if not bulks:
        return LeftOut("slabs with no bulk of their formula, as with adsorbates")
    clashes = {frame: clashes_in(dict(settings), frame.settings) for frame in bulks}
    if all(clashes.values()):
        return LeftOut("slabs whose bulks were all computed with other settings", clashes[bulks[0]])
    ordered = sorted((frame for frame in bulks if not clashes[frame]), key=likeness.per_atom)
    found: dict[Frame, list[Frame]] = defaultdict(list)
    for frame, leader in likeness.with_leaders(_relaxed(ordered), _atoms_in_primitive_cell):
        if frame is leader or _is_same_geometry(frame, leader):
            found[leader].append(frame)
    materials = [Material(c, own) for f, own in found.items() if (c := _crystal(f))]
    return materials or LeftOut("slabs whose bulks are all rattled")


def _relaxed(ordered: Iterable[Frame]) -> Iterator[Frame]:
    seen = set()
    for frame in ordered:
        key = frame.energy, frame.given.cell.round(4).tobytes()
        if key not in seen and likeness.largest_force(frame) < RELAXED:
            seen.add(key)
            yield frame
        if len(seen) == _MOST_BULKS:
            return


def _atoms_in_primitive_cell(frame: Frame) -> int:
    found = ask_spglib(spglib.find_primitive, spglib_cell(frame.structure), symprec=SYMPREC)
    return len(found[2] if found else frame.given)


def _is_same_geometry(first: Frame, second: Frame) -> bool:
    ours, theirs = first.structure, second.structure
    if abs(ours.volume / len(ours) / (theirs.volume / len(theirs)) - 1) > 0.002:
        return False
    return np.allclose(likeness.profile(ours), likeness.profile(theirs), rtol=5e-4)


def _crystal(frame: Frame) -> Crystal | None:
    try:
        return Crystal.of(reduce.least_skewed(frame.structure), SYMPREC)
    except ValueError:
        return None


def _pair(slab: Frame, materials: list[Material] | LeftOut) -> Pair:
    if isinstance(materials, LeftOut):
        raise LeftOut(*materials.args)
    fits = [(m, plane) for m in materials for plane in planes.fits(slab.structure, m.crystal)]
    if not fits:
        raise LeftOut(_NO_CUT)
    nearest = min(plane.misfit for _, plane in fits)
    (material, plane), *others = [fit for fit in fits if fit[1].misfit < 1.5 * nearest + 0.01]
    if others:
        named = [f"{p.miller} of {m.bulks[0].where}" for m, p in [(material, plane), *others]]
        raise LeftOut("slabs that could be either of two planes or crystals", " or ".join(named))
    # A bulk in the slab's own surface cell has its k-points, so their errors cancel.
    surface = geometry.surface(slab.structure)
    own = np.delete(slab.structure.cell, surface.axis, axis=0)
    oriented = [b for b in material.bulks if stacking.congruent(b.structure.cell[None, :2], own)[0]]
    spread = likeness.per_atom(material.bulks[-1]) - likeness.per_atom(material.bulks[0])
    bulks = oriented if oriented and spread < _BY_MESH else material.bulks
    references = {bulk: _reference(slab, bulk, surface.area) for bulk in bulks}
    (bulk, reference), *_, (other, its) = [*references.items()] * 2
    if abs(reference - its) > _SAME_REFERENCE:
        both = f"{reference:.1f} meV/Å² by {bulk.where}, and {its:.1f} by {other.where}"
        raise LeftOut("slabs between two bulks of one geometry and different energies", both)
    if not 0 < reference < doubts.HIGHEST:
        why = "slabs whose energies are not on their bulks' scale, as with other settings"
        raise LeftOut(why, f"{reference:.0f} meV/Å²")
    return Pair(slab, bulk, material, plane, reference)


def _reference(slab: Frame, bulk: Frame, area: float) -> float:
    excess = likeness.per_atom(slab) - likeness.per_atom(bulk)
    return 1000 * excess * len(slab.given) / (2 * area)
