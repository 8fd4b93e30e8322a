"""Time a model on a few fixed structures, in a way that can be compared from run to run.

The shards' own times cannot be: they depend on the workers, the threads and the machine's load.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine.batching import Batcher
from pytest_cleavage.models.spec import PRIMITIVE, SPEED_UPS, ModelSpec
from pytest_cleavage.models.task import BatchedForces, Task
from pytest_cleavage.results.run import Measured
from pytest_cleavage.run import devices
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.plan import Plan, Selection

#: Saved with each timing. Those of another method are not compared.
METHOD = 3
MOST_STRUCTURES, MOST_MOVING = 24, 8
#: Larger structures are timed only if the set has no others.
MOST_ATOMS = 200
#: Between these numbers of rounds, they end once the model has had its seconds.
FEWEST_ROUNDS, MOST_ROUNDS, SECONDS = 3, 21, 2.0


@dataclass(frozen=True)
class Timing:
    #: Of each structure, at the standard speed.
    seconds: list[float]
    device: str
    #: A digest of the rows that were timed.
    rows: str


def measure(plan: Plan, spec: ModelSpec, selection: Selection, measured: Measured) -> Timing:
    """In a new process with one thread, on the path that the shards took. Raises CleavageError."""
    dataset, rows = selection.dataset, choose_rows(selection, measured)
    device = devices.choose(plan.device)[0]
    with closing(LoadedModel.in_child(spec, plan, device, threads=1).backend) as backend:
        info = backend.info
        if measured.provenance and (changes := measured.provenance.differences(info.provenance)):
            raise CleavageError(f"the model is not the one that was gated: {', '.join(changes)}")
        # Those can be lost through no fault of the model's, which must not fail the timing.
        shortcuts = frozenset(measured.shortcuts) - SPEED_UPS
        task = selection.suite.task.for_timing()
        cells = dataset.reduced if PRIMITIVE in shortcuts & task.shortcuts else dataset.stored
        structures = [cells[index] for index in dataset.own_structure[rows]]
        rounds = _time_rounds(Batcher(backend), task, structures, shortcuts)
    return Timing(
        best_of(rounds),
        device.model if info.device == "cuda" else "cpu",
        files.checksum(dataset.table["id"][rows].tolist())[:12],
    )


def choose_rows(selection: Selection, measured: Measured) -> np.ndarray:
    """Of the rows that the model computed, some at even steps from the smallest to the largest."""
    dataset = selection.dataset
    rows = np.flatnonzero([name in measured.predictions for name in dataset.table.ids])
    if not len(rows):
        raise CleavageError(f"the model computed no {selection.suite.noun}")
    sizes = dataset.stored.sizes[dataset.own_structure[rows]]
    rows = rows[np.argsort(sizes, kind="stable")][: np.sum(sizes <= MOST_ATOMS) or 1]
    moves = isinstance(selection.suite.task, BatchedForces)
    count = min(len(rows), MOST_MOVING if moves else MOST_STRUCTURES)
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def best_of(rounds: Sequence[Sequence[float]]) -> list[float]:
    """Each structure's mean over the quickest third of the rounds.

    Rounds are kept whole: each structure's own best would hide a model that is slow now and then.
    """
    return np.mean(sorted(rounds, key=sum)[: max(len(rounds) // 3, 1)], axis=0).tolist()


def _time_rounds(
    batcher: Batcher, task: Task, structures: Sequence[Structure], shortcuts: frozenset[str]
) -> list[list[float]]:
    def one_round(number: int) -> list[float]:
        # Moved a little each time, so that a model cannot answer from a cache.
        moved = [replace(each, positions=each.positions + 1e-3 * number) for each in structures]
        answers = batcher.run(task, moved, shortcuts)
        if problem := next((answer.problem for answer in answers if answer.problem), None):
            raise CleavageError(problem)
        return [answer.seconds for answer in answers]

    one_round(0)  # It warms the model up, and compiles it.
    rounds: list[list[float]] = []
    while len(rounds) < MOST_ROUNDS:
        rounds.append(one_round(len(rounds) + 1))
        if len(rounds) >= FEWEST_ROUNDS and np.sum(rounds) >= SECONDS:
            break
    return rounds
