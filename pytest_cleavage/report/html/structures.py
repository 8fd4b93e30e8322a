"""The structures that a page holds: those that it names first, and then others while they fit."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from ase.data import chemical_symbols, covalent_radii
from ase.geometry import find_mic

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.results.run import Run
from pytest_cleavage.run.data_of import data_of
from pytest_cleavage.suites.blocks import Block, Figure, Json, Listing, Slab, numbers

#: For each data set.
MOST_CHARACTERS = 1_500_000
FULL = "the report holds no more structures; `pytest-cleavage worst` writes any number of them"


class Shown(NamedTuple):
    """A run, and all that the page shows of it."""

    run: Run
    failed: bool
    blocks: Sequence[Block]


class Embedded:
    """`groups` are the runs on each of the page's data sets, which are known by their places."""

    def __init__(self, groups: Sequence[Sequence[Shown]]) -> None:
        self.slabs: list[Json] = []
        #: Their distinct atoms and lines of text, numbered. The points of a curve share nearly all.
        self.parts: dict[object, int] = {}
        #: For each set of which a structure is missing, why.
        self.absent: dict[int, str] = {}
        for place, group in enumerate(groups):
            self._add(place, group)

    def _add(self, place: int, group: Sequence[Shown]) -> None:
        if isinstance(dataset := data_of(group[0].run), str):
            self.absent[place] = dataset
            return
        used, runs = 0, [each.run for each in group]
        rows = {name: row for row, name in enumerate(dataset.table.ids)}
        for name in dict.fromkeys(_by_need(group)):
            entry: Json = {**_entry(dataset, rows[name], runs), "set": place}
            parts = [*entry["atoms"], *entry["file"]]
            new = [part for part in dict.fromkeys(parts) if part not in self.parts]
            self.parts.update(zip(new, itertools.count(len(self.parts))))
            entry |= {key: [self.parts[part] for part in entry[key]] for key in ("atoms", "file")}
            used += len(json.dumps([entry, new], separators=(",", ":")))
            if used > MOST_CHARACTERS:
                self.absent[place] = FULL
                break
            self.slabs.append(entry)


def _by_need(group: Sequence[Shown]) -> Iterator[str]:
    """The top of every list before the rest of any, and the failed runs before the others."""
    for failed in (True, False):
        lists = (_named(block) for each in group if each.failed == failed for block in each.blocks)
        yield from filter(None, itertools.chain(*itertools.zip_longest(*lists)))
    yield from group[0].run.table.ids


def _named(block: Block) -> Iterable[str]:
    if isinstance(block, Listing):
        return [cell.id for row in block.rows for cell in row if isinstance(cell, Slab)]
    traces = block.traces if isinstance(block, Figure) else []
    return [name for each in traces if each.get("meta") == "slabs" for name in each["customdata"]]


def _entry(dataset: Dataset, row: int, runs: Sequence[Run]) -> Json:
    slab, name = dataset.structures(row)[0], dataset.table.ids[row]
    axis, area, thickness = geometry.surface(slab)
    formula = slab.atoms().get_chemical_formula("metal")
    turn, plane, positions = _upright(slab, axis)
    ends = [(dataset.table.reference_name, dataset.relaxed_positions(row))]
    ends += [
        (run.model, np.array(run.measured.relaxations[name].positions))
        for run in runs
        if name in run.measured.relaxations
    ]
    kinds, which = np.unique(slab.numbers, return_inverse=True)
    return {
        "id": name,
        "about": f"{formula}, {thickness:.1f} Å thick, surface area {area:.1f} Å²",
        "elements": [(chemical_symbols[z], float(covalent_radii[z])) for z in kinds.tolist()],
        "file": runs[0].suite.format_row(dataset, row).split("\n")[:-1],
        "plane": numbers(plane),
        "atoms": list(zip(which.tolist(), *numbers(positions.T, 2), strict=True)),
        "fixed": [] if slab.fixed is None else np.flatnonzero(slab.fixed.any(axis=1)).tolist(),
        # For each who relaxed the slab, how each atom moved.
        "moves": [
            (who, numbers(find_mic(end - slab.positions, slab.cell)[0] @ turn, 4))
            for who, end in ends
            if len(end)
        ],
    }


def _upright(slab: Structure, axis: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rotation that makes z the normal, the surface's two vectors, and the atoms above them."""
    plane = slab.cell[[axis - 2, axis - 1]]
    x, z = plane[0], np.cross(*plane)
    axes = np.array([x, np.cross(z, x), z])
    turn = (axes / np.linalg.norm(axes, axis=1)[:, None]).T
    plane, positions = plane @ turn, geometry.in_one_piece(slab, axis) @ turn
    positions -= np.floor(positions[:, :2] @ np.linalg.inv(plane[:, :2]) + 1e-6) @ plane
    return turn, plane, positions - [0, 0, positions[:, 2].min()]
