"""What the fixtures hand to users' tests."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from ase import Atoms

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.geometry import in_vacuum
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine.batching import Answer
from pytest_cleavage.models.task import ENERGIES, FORCES, Task
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.plan import Selection


@dataclass(frozen=True)
class Shard:
    selection: Selection
    number: int

    @property
    def name(self) -> str:
        selection = self.selection
        where = selection.suite.place(selection.dataset.table)
        return f"{where}-{self.number + 1}of{len(selection.shards)}"

    @property
    def rows(self) -> np.ndarray:
        return self.selection.shards[self.number]

    @property
    def ids(self) -> list[str]:
        return self.selection.dataset.table["id"][self.rows].tolist()

    @property
    def references(self) -> np.ndarray:
        return self.selection.dataset.table["reference"][self.rows]

    @property
    def slabs(self) -> list[Atoms]:
        return [self.selection.dataset.structures(row)[0].atoms() for row in self.rows]

    @property
    def bulks(self) -> list[Atoms]:
        return [self.selection.dataset.structures(row)[1].atoms() for row in self.rows]


class Model:
    """Each method raises CleavageError if the model has no answer for a structure."""

    def __init__(self, loaded: LoadedModel, selection: Selection) -> None:
        self.name = loaded.spec.label
        self.loaded, self._selection = loaded, selection

    def energies(self, structures: Iterable[Atoms]) -> np.ndarray:
        """Total energies in eV."""
        return np.array([answer.energy for answer in self._ask(ENERGIES, structures, "energy")])

    def forces(self, structures: Iterable[Atoms]) -> list[np.ndarray]:
        """For each structure, a row for each atom in eV/Å."""
        return [np.array(answer.forces) for answer in self._ask(FORCES, structures, "forces")]

    def stresses(self, structures: Iterable[Atoms]) -> np.ndarray:
        """A row for each structure in eV/Å³, in ASE's sign and Voigt order."""
        return np.array([answer.stress for answer in self._ask(FORCES, structures, "stress")])

    def _ask(self, task: Task, structures: Iterable[Atoms], quantity: str) -> list[Answer]:
        periodic = [in_vacuum(Structure.of(atoms), atoms.pbc.tolist()) for atoms in structures]
        answers = self.loaded.engine(self._selection).answers(task, periodic)
        for index, answer in enumerate(answers):
            if answer.problem:
                raise CleavageError(f"{self.name} failed on structure {index}: {answer.problem}")
            if getattr(answer, quantity) is None:
                why = answer.why_missing
                raise CleavageError(f"{self.name} gave no {quantity} for structure {index}: {why}")
        return answers
