"""A backend runs a task on a batch. The one here does so in the caller's process."""

from __future__ import annotations

import functools
import gc
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol, TypeVar

import numpy as np
from ase import Atoms

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.errors import OutOfMemory, classify, print_traceback
from pytest_cleavage.models.process.stopwatch import Stopwatch
from pytest_cleavage.models.spec import ModelInfo
from pytest_cleavage.models.task import BatchedForces, Forces, Output, Properties, Task
from pytest_cleavage.models.weights import borrowing

T = TypeVar("T")


class Backend(Protocol):
    info: ModelInfo

    def run(
        self, task: Task, batch: Batch, fast: bool = False, upcoming: Batch | None = None
    ) -> Output:
        """By the adapter's forward pass if `fast`, or else by the calculator. Raises ModelError.

        `upcoming` is the batch that will be asked for next.
        """

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Run `function(adapter, on_progress, *arguments)` beside the model. Raises ModelError."""

    def close(self) -> None: ...


class LocalBackend:
    """What the adapter changes in the model is undone by `close`."""

    def __init__(
        self,
        adapter: Adapter,
        describe: Callable[[Adapter], ModelInfo],
        print_tracebacks: bool = False,
        quicker: Adapter | None = None,
    ) -> None:
        """`quicker` is the same model with one of `spec.SPEED_UPS`."""
        self.adapter, self._quicker = adapter, quicker
        self._print_tracebacks = print_tracebacks
        self._printed: set[object] = set()
        #: Called at each step of a long request, such as a relaxation.
        self.on_progress: Callable[[], None] = lambda: None
        with ExitStack() as stack:
            for each in filter(None, (adapter, quicker)):
                stack.enter_context(each.in_use())
            self.info = describe(adapter)
            self._undo = stack.pop_all()

    def run(
        self, task: Task, batch: Batch, fast: bool = False, upcoming: Batch | None = None
    ) -> Output:
        adapter = (fast and task.sped_up and self._quicker) or self.adapter
        try:
            if upcoming is not None:
                adapter.look_ahead(upcoming)
            # A process spins while it waits for a GPU, so there only the wall clock has a meaning.
            if task.timed and self.info.device == "cpu":
                stopwatch = Stopwatch()
                return self._run(adapter, task, batch, fast)._replace(seconds=stopwatch.seconds())
            return self._run(adapter, task, batch, fast)
        except Exception as error:
            self._print_once(error)
            problem = classify(error)
        if isinstance(problem, OutOfMemory) and not problem.needs_restart:
            gc.collect()  # The traceback held the failed batch's tensors until now.
            adapter.free_memory()
        raise problem

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            with borrowing.hushed():
                return function(self.adapter, self.on_progress, *arguments)
        except Exception as error:
            self._print_once(error)
            raise classify(error) from None

    def close(self) -> None:
        self._undo.close()

    def _print_once(self, error: Exception) -> None:
        """One traceback for each line that raises, however many structures reach it."""
        where = [(f.f_code, line) for f, line in traceback.walk_tb(error.__traceback__)][-1]
        is_new = where not in self._printed and not isinstance(error, CleavageError)
        if self._print_tracebacks and is_new:
            self._printed.add(where)
            print_traceback()

    def _run(self, adapter: Adapter, task: Task, batch: Batch, fast: bool) -> Output:
        if self.info.memory:
            adapter.peak_memory()
        start = time.perf_counter() - adapter.warmup_seconds
        if isinstance(task, BatchedForces):
            found = task.run(batch, functools.partial(self._forces, adapter, fast))
        elif fast:
            found = [Properties(float(energy)) for energy in adapter.forward_batch(batch)]
        else:
            found = [self._calculate(task, structure.atoms()) for structure in batch]
        if len(found) != len(batch):
            raise ValueError(f"{len(found)} energies for {len(batch)} structures")
        seconds = time.perf_counter() - adapter.warmup_seconds - start
        return Output(found, seconds, adapter.peak_memory() if self.info.memory else None)

    def _forces(self, adapter: Adapter, fast: bool, batch: Batch) -> list[tuple[float, np.ndarray]]:
        self.on_progress()
        found = adapter.forces_batch(batch) if fast else adapter.forces_in_turn(batch)
        return [(float(energy), np.asarray(forces, dtype=float)) for energy, forces in found]

    def _calculate(self, task: Task, atoms: Atoms) -> Properties:
        atoms.info.update(task.info)
        energy = float(self.adapter.plain(atoms))
        if not isinstance(task, Forces):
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
