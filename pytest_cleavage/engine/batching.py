"""Send structures to a model in batches, and pin each failure on the structure that caused it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine.batch_size import BatchSize
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.errors import ModelError, ModelStopped, OutOfMemory, one_line
from pytest_cleavage.models.spec import BATCH, FORWARD, SPEED_UPS
from pytest_cleavage.models.task import BatchedForces, Relaxed, Task, Trajectory

#: A model that crashes or hangs this often with no answer in between is not started again.
MOST_STOPS = 30
#: After this many CUDA errors, each of which costs a restart, the GPU is given up.
MOST_DEVICE_FAULTS = 5
#: Seconds to wait before each new try of a lone structure for which memory ran out.
WAITS = (0.2, 1.0, 4.0)


class Answer(NamedTuple):
    energy: float = math.nan
    seconds: float = 0.0
    problem: str | None = None
    forces: list[list[float]] | None = None
    stress: list[float] | None = None
    why_missing: str = ""
    relaxed: Relaxed | None = None
    trajectory: Trajectory | None = None


class Batcher:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        #: By whether the task has a backward pass, which takes several times the memory.
        self._sizes = {backward: BatchSize(backend.info) for backward in (False, True)}
        self._stops = self._faults = 0
        self._last_fault = ""
        #: The fewest atoms for which waiting brought no memory.
        self._too_large = math.inf

    def run(
        self, task: Task, structures: Sequence[Structure], shortcuts: frozenset[str] = frozenset()
    ) -> list[Answer]:
        shortcuts &= task.shortcuts
        task = replace(task, sped_up=bool(shortcuts & SPEED_UPS))
        fast = bool(shortcuts & FORWARD)
        backward = isinstance(task, BatchedForces)
        size = self._sizes[backward]
        looks_ahead = fast and not backward and self._backend.info.device == "cuda"
        answers: list[Answer] = []
        alone_until = 0 if BATCH in shortcuts else len(structures)

        def batch_from(start: int) -> Sequence[Structure]:
            return _fitting(structures, start, size.atoms if alone_until <= start else 0)

        upcoming: Sequence[Structure] = []
        while (start := len(answers)) < len(structures):
            batch = upcoming or batch_from(start)
            upcoming = batch_from(start + len(batch)) if looks_ahead else []
            try:
                answers += self._ask_patiently(task, batch, fast, upcoming)
            except ModelError as error:
                upcoming = []
                if len(batch) == 1:
                    answers.append(Answer(problem=one_line(str(error))))
                elif isinstance(error, OutOfMemory):
                    size.ran_out(sum(map(len, batch)))
                else:
                    alone_until = start + len(batch)
        return answers

    def _ask_patiently(
        self, task: Task, batch: Sequence[Structure], fast: bool, upcoming: Sequence[Structure]
    ) -> list[Answer]:
        """One structure cannot be split, but another worker's batch may soon free its memory."""
        if len(batch) > 1 or len(batch[0]) >= self._too_large:
            return self._ask(task, batch, fast, upcoming)
        for seconds in WAITS:
            try:
                return self._ask(task, batch, fast, upcoming)
            except OutOfMemory:
                time.sleep(seconds)
        try:
            return self._ask(task, batch, fast, upcoming)
        except OutOfMemory:
            self._too_large = len(batch[0])
            raise

    def _ask(
        self, task: Task, batch: Sequence[Structure], fast: bool, upcoming: Sequence[Structure]
    ) -> list[Answer]:
        if self._stops >= MOST_STOPS:
            raise ModelError(f"not run: the model had crashed or hung {MOST_STOPS} times in a row")
        if self._faults >= MOST_DEVICE_FAULTS:
            raise ModelError(
                f"not run: the GPU had failed {self._faults} times ({self._last_fault})"
            )
        try:
            ahead = Batch.of(upcoming) if upcoming else None
            output = self._backend.run(task, Batch.of(batch), fast, ahead)
        except ModelError as error:
            self._stops = self._stops + 1 if isinstance(error, ModelStopped) else 0
            if error.needs_restart:
                self._faults, self._last_fault = self._faults + 1, one_line(str(error))[:200]
            raise
        self._stops = 0
        if fast:
            self._sizes[isinstance(task, BatchedForces)].fitted(sum(map(len, batch)), output.memory)
        for energy in output.energies:
            if not math.isfinite(energy):  # One NaN can spread to its batch-mates.
                raise ModelError(f"the energy is {energy}".replace("nan", "NaN"))
        per_atom = output.seconds / sum(map(len, batch))
        return [
            Answer(seconds=per_atom * len(structure), **found._asdict())
            for found, structure in zip(output.properties, batch, strict=True)
        ]


def _fitting(structures: Sequence[Structure], start: int, most_atoms: float) -> Sequence[Structure]:
    """From `start`, as many as have that many atoms, and at least one if any is left."""
    end, atoms = start, 0
    while end < len(structures) and (atoms := atoms + len(structures[end])) <= most_atoms:
        end += 1
    return structures[start : max(end, start + 1)]
