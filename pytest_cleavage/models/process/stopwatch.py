"""In the model's process: time a call so that the rest of the machine's work does not show."""

from __future__ import annotations

import functools
import resource
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

#: What the reference workload takes at the standard speed: that of an idle AMD EPYC (Zen 5) core.
#: A change to this or to the workload needs a new `run.timing.METHOD`.
STANDARD_SECONDS = 0.0037


class Clocks(NamedTuple):
    """The readings of this process's clocks, or the difference between two readings."""

    wall: float
    cpu: float
    #: The time that its threads were ready to run, but had no core. Only Linux tells.
    queued: float
    #: How often it stopped of its own accord, to sleep or to wait for an answer.
    pauses: int


class Stopwatch:
    """It starts when it is made."""

    def __init__(self) -> None:
        self._counts_pauses = _counts_pauses()
        self._reference = _time_reference()
        queued = _queued()
        self._start = Clocks(time.perf_counter(), time.process_time(), queued, _pauses())

    def seconds(self) -> float:
        now = Clocks(
            pauses=_pauses(), cpu=time.process_time(), wall=time.perf_counter(), queued=_queued()
        )
        spent = Clocks._make(end - start for start, end in zip(self._start, now, strict=True))
        return standard_seconds(spent, self._reference, self._counts_pauses)


def standard_seconds(spent: Clocks, reference: float, counts_pauses: bool = True) -> float:
    """What a call would have taken with one core of the standard speed to itself.

    Only computing is scaled by the machine's speed: a sleep is as long on any machine.
    """
    waiting = max(spent.wall - spent.cpu - max(spent.queued, 0), 0)
    if counts_pauses and not spent.pauses:
        waiting = 0  # The core was taken away in a manner that no clock shows, as by a hypervisor.
    return spent.cpu * STANDARD_SECONDS / reference + waiting


def _queued() -> float:
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError, IndexError):  # The thread has ended.
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9


def _pauses() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


@functools.cache
def _counts_pauses() -> bool:
    """Some sandboxes always answer zero, which would hide a model's sleep."""
    before = _pauses()
    time.sleep(0.005)
    return _pauses() > before


def _time_reference() -> float:
    """Work like a potential's: gather, multiply and activate, on more data than a core's cache."""
    inputs, weights, neighbours, gathered, hidden, outputs = _reference_arrays()
    wall, cpu = time.perf_counter(), time.thread_time()
    for _ in range(5):
        np.take(inputs, neighbours, axis=0, out=gathered, mode="clip")
        np.matmul(gathered, weights, out=hidden)
        np.clip(hidden, 0, 1, out=outputs)
        np.multiply(outputs, hidden, out=gathered)
        np.add(gathered, inputs, out=outputs)
    wall, cpu = time.perf_counter() - wall, time.thread_time() - cpu
    return min(wall, cpu) or wall  # A sandbox's CPU clock may tick only every 10 ms.


@functools.cache
def _reference_arrays() -> tuple[np.ndarray, ...]:
    """Made once, so that the state in which a model leaves the allocator plays no part."""
    random, rows, width = np.random.default_rng(0), 8192, 64
    inputs = random.random((rows, width), dtype=np.float32)
    weights = random.random((width, width), dtype=np.float32) - 0.5
    return inputs, weights, random.permutation(rows), *(inputs.copy() for _ in range(3))
