"""From a cleavage set to the slabs that are heated: each material's most stable surface."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_cleavage.core import geometry, melting
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import records
from pytest_cleavage.data.dataset import Contents, Row, Source, Term
from pytest_cleavage.data.slabs import read_slabs

#: The slabs of `wide` that make the set `heated`.
HEATED = (
    "AlNi/1,1,0/0",
    "Cu/1,1,1/0",
    "MgO/1,0,0/0",
    "NaCl/1,0,0/0",
    "Pt/1,1,1/0",
    "Si/1,1,1/0",
    "TiN/1,0,0/0",
)
#: A smaller slab is doubled, since its layers could only move as wholes.
FEWEST_ATOMS = 16
MOST_ATOMS, MOST_SLABS = 1_000, 10_000


def read(path: Path, source: Source) -> Contents:
    if (count := records.count(path)) > MOST_SLABS:
        raise CleavageError(f"{path} has {count:,} slabs; dynamics' limit is {MOST_SLABS:,}.")
    slabs, chosen = read_slabs(path, source.unit, source.drop_hubbard), {}
    for row in sorted(slabs.rows, key=lambda row: (-row.reference, row.id)):
        if source.location != "heated" or row.id in HEATED:
            chosen[row.group] = row
    notes = [note for note in slabs.notes if not note.startswith("labelled by")]
    return replace(slabs, rows=list(map(_row, chosen.values())), notes=notes)


def _row(row: Row) -> Row:
    slab = row.terms[0].structure
    if len(slab) > MOST_ATOMS:
        raise CleavageError(f"{row.id} has {len(slab):,} atoms; dynamics' limit is {MOST_ATOMS:,}.")
    while len(slab) < FEWEST_ATOMS:
        slab = _doubled(slab)
    kelvin = melting.safe_temperature(slab.numbers)
    labels = {"formula": row.labels["formula"], "atoms": len(slab), "kelvin": kelvin}
    return Row(row.id, row.group, [Term(slab, 1.0)], labels=labels)


def _doubled(slab: Structure) -> Structure:
    """Along the shorter of its surface's vectors."""
    lengths = np.linalg.norm(slab.cell, axis=1).round(3)
    lengths[geometry.surface(slab).axis] = np.inf
    cell, axis = slab.cell.copy(), int(lengths.argmin())
    positions = np.concatenate([slab.positions, slab.positions + cell[axis]])
    cell[axis] *= 2
    fixed = None if slab.fixed is None else np.tile(slab.fixed, (2, 1))
    return Structure(np.tile(slab.numbers, 2), positions, cell, fixed)
