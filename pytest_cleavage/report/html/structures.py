"""The structures of the rows that a page lists. Results hold none, so the data is opened again."""

import json
from collections.abc import Iterator
from pathlib import Path

from ase.data import chemical_symbols, covalent_radii

from pytest_cleavage import files
from pytest_cleavage.data import frozen, geometry, store
from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.errors import CleavageError
from pytest_cleavage.gate.run import Run
from pytest_cleavage.structure import Structure

MOST_CHARACTERS = 4_000_000


class Embedded:
    """Collects each structure that the page asks for, once, until the page is full."""

    def __init__(self) -> None:
        self.slabs: list[dict[str, object]] = []
        self._room = MOST_CHARACTERS
        self._numbers: dict[tuple[str, str], int] = {}
        self._datasets: dict[str, Dataset | str] = {}

    def number(self, run: Run, row_id: str) -> int | str:
        """The row's place in `slabs`, or why it has none."""
        digest = run.table.digest
        if digest not in self._datasets:
            self._datasets[digest] = _find(run)
        dataset = self._datasets[digest]
        if isinstance(dataset, str):
            return dataset
        if (digest, row_id) not in self._numbers:
            row = dataset.table.ids.index(row_id)
            text = "".join(_frames(run.suite_name, dataset, row))
            if len(text) > self._room:
                return "the report holds no more structures; make one for fewer runs"
            self._room -= len(text)
            self._numbers[digest, row_id] = len(self.slabs)
            self._add(row_id, dataset.structures(row)[0], text)
        return self._numbers[digest, row_id]

    def _add(self, row_id: str, slab: Structure, text: str) -> None:
        axis, area, thickness = geometry.surface(slab)
        formula = slab.atoms().get_chemical_formula("metal")
        about = f"{formula}, {thickness:.1f} Å thick, surface area {area:.1f} Å²"
        radii = {chemical_symbols[z]: covalent_radii[z] for z in sorted(set(slab.numbers.tolist()))}
        self.slabs.append(
            {"id": row_id, "about": about, "axis": axis, "radii": radii, "extxyz": text}
        )


def _find(run: Run) -> Dataset | str:
    """The very data that the run used, or why it is not to be had. Nothing is downloaded."""
    try:
        for folder in sorted(files.cache_dir("data").iterdir()):
            if (dataset := store.reopen(folder)) and dataset.table.digest == run.table.digest:
                return dataset
        location = run.source.location
        if location not in ("core", frozen.NAME) and not Path(location).is_absolute():
            return "the data is not in the cache; run `pytest-cleavage fetch all` and report again"
        dataset = run.suite.open(run.source)
    except CleavageError:
        return f"the data set {run.table.name} can no longer be read where the run found it"
    same = dataset.table.digest == run.table.digest
    return dataset if same else f"the data set {run.table.name} has changed since the run"


def _frames(suite: str, dataset: Dataset, row: int) -> Iterator[str]:
    """A cleavage row as --cleavage-data reads it. Others' frames say how they make the value."""
    table = dataset.table
    if suite == "cleavage":
        slab, bulk = dataset.structures(row)
        yield _frame(
            slab,
            mpid=str(table["group"][row]),
            miller=table["miller"][row].replace(",", " "),
            term=int(table["term"][row]),
            ref_cleavage_energy=float(f"{table['reference'][row] / 1000:.12g}"),
            ref_unit="eV/A2",
        )
        yield _frame(bulk)
    else:
        for index, weight in dataset.terms(row):
            yield _frame(dataset.stored[index], id=table.ids[row], weight=weight)


def _frame(structure: Structure, **info: object) -> str:
    # ASE's writer keeps eight decimals. These are the numbers that the model was given.
    lattice = " ".join(map(repr, structure.cell.ravel().tolist()))
    pairs = "".join(f"{key}={json.dumps(v, ensure_ascii=False)} " for key, v in info.items())
    atoms = zip(structure.numbers.tolist(), structure.positions.tolist(), strict=True)
    lines = [
        str(len(structure)),
        f'Lattice="{lattice}" Properties=species:S:1:pos:R:3 {pairs}pbc="T T T"',
        *(f"{chemical_symbols[number]} {x!r} {y!r} {z!r}" for number, (x, y, z) in atoms),
    ]
    return "\n".join(lines) + "\n"
