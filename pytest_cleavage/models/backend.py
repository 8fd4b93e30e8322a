"""A backend runs a task on a batch. The one here does so in the caller's process."""

from __future__ import annotations

import gc
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np
from ase import Atoms

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.errors import OutOfMemory, classify
from pytest_cleavage.models.spec import ModelInfo
from pytest_cleavage.models.stopwatch import Stopwatch
from pytest_cleavage.models.task import Output, Properties, Task


class Backend(Protocol):
    info: ModelInfo

    def run(self, task: Task, batch: Batch, fast: bool = False) -> Output:
        """By the adapter's forward pass if `fast`, or else by the calculator. Raises ModelError."""

    def close(self) -> None: ...


class LocalBackend:
    """What the adapter changes in the model is undone by `close`."""

    def __init__(
        self,
        adapter: Adapter,
        describe: Callable[[Adapter], ModelInfo],
        print_tracebacks: bool = False,
    ) -> None:
        self.adapter, self._print_tracebacks = adapter, print_tracebacks
        with ExitStack() as stack:
            stack.enter_context(adapter.in_use())
            self.info = describe(adapter)
            self._undo = stack.pop_all()

    def run(self, task: Task, batch: Batch, fast: bool = False) -> Output:
        try:
            # A process spins while it waits for a GPU, so there only the wall clock has a meaning.
            if task.timed and self.info.device == "cpu":
                stopwatch = Stopwatch()
                return self._run(task, batch, fast)._replace(seconds=stopwatch.seconds())
            return self._run(task, batch, fast)
        except Exception as error:
            if self._print_tracebacks and not isinstance(error, CleavageError):
                traceback.print_exc()
            problem = classify(error)
        if isinstance(problem, OutOfMemory):
            gc.collect()  # The traceback held the failed batch's tensors until now.
            self.adapter.free_memory()
        raise problem

    def close(self) -> None:
        self._undo.close()

    def _run(self, task: Task, batch: Batch, fast: bool) -> Output:
        adapter = self.adapter
        start = time.perf_counter() - adapter.warmup_seconds
        if fast:
            found = [Properties(float(energy)) for energy in adapter.forward_batch(batch)]
        else:
            found = [self._calculate(task, structure.atoms()) for structure in batch]
        if len(found) != len(batch):
            raise ValueError(f"{len(found)} energies for {len(batch)} structures")
        return Output(found, time.perf_counter() - adapter.warmup_seconds - start)

    def _calculate(self, task: Task, atoms: Atoms) -> Properties:
        atoms.info.update(task.info)
        energy = float(self.adapter.plain(atoms))
        if not task.forces:
            return Properties(energy)
        forces, why = _attempt(self.adapter.forces, atoms, (len(atoms), 3))
        stress, why_no_stress = _attempt(self.adapter.stress, atoms, (6,))
        return Properties(energy, forces, stress, why or why_no_stress)


def _attempt(ask: Callable[[Atoms], Any], atoms: Atoms, shape: tuple[int, ...]) -> tuple[Any, str]:
    """The array as lists, or None and the reason. The energy stands either way."""
    try:
        return np.asarray(ask(atoms), dtype=float).reshape(shape).tolist(), ""
    except Exception as error:
        return None, str(classify(error))
