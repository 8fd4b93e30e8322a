"""Send structures to a model in batches, and pin each failure on the structure that caused it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.errors import ModelError, ModelStopped, OutOfMemory
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY
from pytest_cleavage.models.task import Task

#: A model that crashes or hangs this often with no answer in between is not started again.
MOST_STOPS = 30
_ATOMS_PER_CUBIC_ANGSTROM = 0.055  # A typical solid. A slab's own volume includes its vacuum.


class Answer(NamedTuple):
    energy: float = math.nan
    seconds: float = 0.0
    problem: str | None = None
    forces: list[list[float]] | None = None
    stress: list[float] | None = None
    why_missing: str = ""


class Batcher:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        edges_per_atom = 4 / 3 * math.pi * backend.info.cutoff**3 * _ATOMS_PER_CUBIC_ANGSTROM
        self._most_atoms = backend.info.batch_edges / edges_per_atom
        self._stops = 0

    def run(
        self, task: Task, structures: Sequence[Structure], shortcuts: frozenset[str] = frozenset()
    ) -> list[Answer]:
        shortcuts &= task.shortcuts
        fast = bool(shortcuts & {ENERGY_ONLY, BATCH})
        answers: list[Answer] = []
        alone_until = 0 if BATCH in shortcuts else len(structures)
        while (start := len(answers)) < len(structures):
            end, atoms = start + 1, len(structures[start])
            while alone_until <= start and end < len(structures):
                if atoms + len(structures[end]) > self._most_atoms:
                    break
                atoms += len(structures[end])
                end += 1
            try:
                answers += self._ask(task, structures[start:end], fast)
            except ModelError as error:
                if end - start == 1:
                    answers.append(Answer(problem=_one_line(str(error))))
                elif isinstance(error, OutOfMemory):
                    self._most_atoms = atoms / 2
                else:
                    alone_until = end
        return answers

    def _ask(self, task: Task, batch: Sequence[Structure], fast: bool) -> list[Answer]:
        if self._stops >= MOST_STOPS:
            raise ModelError(f"not run: the model had crashed or hung {MOST_STOPS} times in a row")
        try:
            output = self._backend.run(task, Batch.of(batch), fast)
        except ModelError as error:
            self._stops = self._stops + 1 if isinstance(error, ModelStopped) else 0
            raise
        self._stops = 0
        for energy in output.energies:
            if not math.isfinite(energy):  # One NaN can spread to its batch-mates.
                raise ModelError(f"the energy is {energy}".replace("nan", "NaN"))
        per_atom = output.seconds / sum(map(len, batch))
        return [
            Answer(seconds=per_atom * len(structure), **found._asdict())
            for found, structure in zip(output.properties, batch, strict=True)
        ]


def _one_line(message: str) -> str:
    """TorchScript puts the cause after a long traceback, so the last line is kept too."""
    lines = message.strip().splitlines()
    return (lines[0] if len(lines) == 1 else f"{lines[0]} ... {lines[-1]}")[:400]
