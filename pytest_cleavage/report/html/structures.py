"""The structures of the rows that a page lists. Results hold none, so the data is opened again."""

from ase.data import chemical_symbols, covalent_radii

from pytest_cleavage.core import files, geometry
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import store
from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.gate.run import Run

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
            text = run.suite.format_row(dataset, row)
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
        for folder in sorted(files.cache_dir("data").glob("*")):
            if (dataset := store.reopen(folder)) and dataset.table.digest == run.table.digest:
                return dataset
        if run.source.location in run.suite.downloads.values():
            return "the data is not in the cache; run `pytest-cleavage fetch all` and report again"
        dataset = run.suite.open(run.source)
    except CleavageError:
        return f"the data set {run.table.name} can no longer be read where the run found it"
    same = dataset.table.digest == run.table.digest
    return dataset if same else f"the data set {run.table.name} has changed since the run"
