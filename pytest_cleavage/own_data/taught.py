"""A set of slabs that a teacher labels."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import numpy as np

from pytest_cleavage.build import command, cut
from pytest_cleavage.build.surface import Surface
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.own_data.teacher import Teacher

#: Planes of higher indices are cut until there are the first number, and the second are kept.
ENOUGH, MOST = 24, 36
_MOST_ATOMS = 60
#: In meV/Å². A lower cleavage energy has no meaningful relative error.
_LEAST_REFERENCE = 3

#: A formula, a space group and Miller indices.
PlaneKey = tuple[str, int, tuple[int, ...]]


def rows(
    crystals: Mapping[str, cut.Crystal], taken: Collection[PlaneKey], teacher: Teacher
) -> dict[str, list[str]]:
    """Each material's rows as extxyz. `taken` are the planes that have DFT slabs."""
    thickness, vacuum = command.CUTTING["thickness"], command.CUTTING["vacuum"]
    for max_index in (1, 2, 3):
        settings = cut.Settings(max_index, thickness, vacuum)
        found = [sorted(_surfaces(*each, settings, taken), key=_size) for each in crystals.items()]
        if sum(map(len, found)) + len(taken) >= ENOUGH:
            break
    in_turn = [each for rank in itertools.zip_longest(*found) for each in rank if each]
    label = functools.cache(teacher.label)
    labelled: dict[str, list[str]] = {}
    for surface in progress_bar(in_turn[:MOST], "Labelling slabs"):
        slab, bulk = label(surface.slab.structure), label(surface.bulk.structure)
        energies = {surface.slab.key: slab.energy, surface.bulk.key: bulk.energy}
        reference = round(surface.cleavage_energy(energies), 9)
        if 1000 * reference > _LEAST_REFERENCE:
            text = surface.slab.frame(
                {"ref_forces": np.array(slab.forces)} if slab.forces else {},
                **surface.labels,
                ref_cleavage_energy=reference,
                ref_unit="eV/A^2",
                ref_energy=slab.energy,
                labelled_by=teacher.name,
            )
            text += surface.bulk.frame(ref_energy=bulk.energy, labelled_by=teacher.name)
            labelled.setdefault(surface.material, []).append(text)
    return labelled


def _surfaces(
    name: str, crystal: cut.Crystal, settings: cut.Settings, taken: Collection[PlaneKey]
) -> Iterator[Surface]:
    with suppress(CleavageError):  # The planes come simplest first, and the rest are too large.
        for surface in cut.surfaces(name, crystal, settings):
            is_new = (crystal.formula, crystal.space_group, surface.miller) not in taken
            if is_new and not surface.slab.polar and len(surface.slab.structure) <= _MOST_ATOMS:
                yield surface


def _size(surface: Surface) -> tuple[int, int]:
    return max(map(abs, surface.miller)), len(surface.slab.structure)
