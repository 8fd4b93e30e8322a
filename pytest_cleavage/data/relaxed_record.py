"""One record as a slab to relax, and what the reference made of it. Errors are ValueError."""

from dataclasses import replace
from typing import Any

import numpy as np
from ase.geometry import find_mic

from pytest_cleavage.core.geometry import rms_distance
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import extras, slab_record, values
from pytest_cleavage.data.records import Record
from pytest_cleavage.data.slab_record import Slab
from pytest_cleavage.data.xyz import Frame

#: In Å, as a root mean square. Atoms that move further are in another order.
FURTHEST = 1.5
#: In meV/Å², by how much a reference's noise may put a relaxed slab above its start.
NOISE = 1.0
#: In Å, by how much a file's rounding may move a fixed atom.
_STILL = 0.01
#: A step of the optimiser takes a time that grows as the cube of the number of atoms.
MOST_ATOMS = 1_000
TOO_MANY = f"the limit for a relaxation is {MOST_ATOMS:,}"


def parse(record: Record, unit: str | None) -> Slab:
    """A slab with no relaxed positions is relaxed already, and starts from where it is."""
    fields = record.fields
    if values.is_missing(fields.get("surface_energy")):
        raise ValueError(
            "`ref_surface_energy` is missing: `pytest-cleavage build --relax` makes relaxed sets"
        )
    renamed = {
        "reference": fields["surface_energy"],
        "bulk_reference": fields.get("bulk_surface_energy"),
        "slab_energy": fields.get("relaxed_energy"),
    }
    slab = slab_record.parse(Record(record.where, fields | renamed), unit, relaxes=True)
    try:
        if len(slab.slab) > MOST_ATOMS:
            raise ValueError(f"it has {len(slab.slab):,} atoms; {TOO_MANY}")
        slab = replace(slab, slab=_with_mask_of(fields.get("relaxed"), slab.slab))
        positions = _positions(fields.get("relaxed"), slab.slab)
        if positions is None or values.is_missing(fields.get("reference")):
            return replace(slab, relaxed=slab.slab.positions if positions is None else positions)
        cleaved = replace(slab, reference=values.number(fields["reference"], "cleavage energy"))
        if (gain := round(cleaved.in_mev - slab.in_mev, 6)) < -NOISE:
            raise ValueError("its surface energy is above its cleavage energy: are they swapped?")
    except ValueError as error:
        raise ValueError(f"{slab.id}: {error}") from None
    return replace(slab, relaxed=positions, gain=gain)


def _is_structure(value: Any) -> bool:
    return isinstance(value, str | dict) and "sites" in value


def _with_mask_of(value: Any, start: Structure) -> Structure:
    """A CONTCAR has the selective dynamics too, and the start may have been saved without."""
    if start.fixed is not None or not _is_structure(value):
        return start
    return replace(start, fixed=extras.with_fixed(values.structure(value, "relaxed slab")).fixed)


def _positions(value: Any, start: Structure) -> np.ndarray | None:
    if _is_structure(value):
        end = values.structure(value, "relaxed slab").structure
        if end.numbers.tolist() != start.numbers.tolist():
            raise ValueError("the relaxed slab must have the slab's atoms, in their order")
        if not np.allclose(end.cell, start.cell, atol=1e-3):
            raise ValueError("the relaxed slab has another cell, and only atoms may move")
        value = end.positions
    elif isinstance(value, Frame):
        value = value.vectors("relaxed_positions")
    positions = values.vectors(value, len(start), "relaxed_positions")
    if positions is None:
        return None
    if rms_distance(positions, start.positions, start.cell) > FURTHEST:
        raise ValueError("the relaxed atoms are far from the slab's: are they in another order?")
    if start.fixed is not None:
        moves = find_mic(positions - start.positions, start.cell)[0]
        if abs(moves[start.fixed]).max() > _STILL:
            raise ValueError("an atom that the slab marks as fixed has moved in the relaxed one")
    return positions
