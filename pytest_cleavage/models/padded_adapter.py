"""What adapters of XLA models share. Each new shape takes seconds to compile, so they use few."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from ase import Atoms

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.weights import find_weights

#: A shape is named by its edges. The smallest holds any probe, and still fits a CPU's cache.
SMALLEST_SHAPE = 1024


class PaddedAdapter(Adapter):
    cpu_batch_edges = 40_000  # A batch is cut into shapes, which a long one fills better.
    #: A shape has a node for each this many edges, and a spare one that takes the spare edges.
    edges_per_node: int

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self._warm_shapes: set[int] = set()

    def graph(self, structure: Structure) -> tuple[Any, int]:
        """The model's input for one structure, and its number of edges."""
        raise NotImplementedError

    def atom_energies(self, graphs: Sequence[Any], nodes: int, edges: int) -> Any:
        """Join the graphs, pad them to this size and run the model."""
        raise NotImplementedError

    def weights(self) -> Iterable[Any]:
        """Every array of numbers that was trained."""
        raise NotImplementedError

    def plain_shapes(self) -> int:
        """How many shapes the calculator has compiled so far."""
        raise NotImplementedError

    def plain(self, atoms: Atoms) -> float:
        known, start = self.plain_shapes(), time.perf_counter()
        energy = super().plain(atoms)
        if self.plain_shapes() == known:
            return energy
        self.warmup_seconds += time.perf_counter() - start
        return self.plain(atoms)

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        structures = list(batch)
        graphs, edges = zip(*map(self.graph, structures), strict=True)
        rooms = [self.room(len(a), count) for a, count in zip(structures, edges, strict=True)]
        energies: dict[int, float] = {}
        waiting = sorted(range(len(graphs)), key=lambda index: -rooms[index])
        while waiting:
            shape = free = shared_shape(rooms[waiting[0]] if self.device() == "cpu" else sum(rooms))
            taken = []
            for index in waiting:
                if rooms[index] <= free:
                    taken.append(index)
                    free -= rooms[index]
            atom_energies = self._run([graphs[index] for index in taken], shape)
            parts = np.split(atom_energies, np.cumsum([len(structures[i]) for i in taken]))[:-1]
            energies |= {index: part.sum() for index, part in zip(taken, parts, strict=True)}
            waiting = [index for index in waiting if index not in energies]
        return [energies[index] for index in range(len(graphs))]

    def _run(self, graphs: Sequence[Any], shape: int) -> np.ndarray:
        start = time.perf_counter()
        energies = np.asarray(self.atom_energies(graphs, self.nodes(shape), shape), np.float64)
        if shape in self._warm_shapes:
            return energies.ravel()
        self._warm_shapes.add(shape)
        self.warmup_seconds += time.perf_counter() - start
        return self._run(graphs, shape)

    def identity(self) -> dict[str, Any]:
        return find_weights.identity_of(self.weights()) | {"head": None}

    def nodes(self, shape: int) -> int:
        return shape // self.edges_per_node + 1

    def room(self, nodes: int, edges: int) -> int:
        """The smallest shape that would hold a graph."""
        return max(edges, nodes * self.edges_per_node)


def shared_shape(needed: int) -> int:
    """The next power of two, so that few shapes are compiled."""
    return round_up(max(needed, SMALLEST_SHAPE), 2)


def round_up(number: int, base: float) -> int:
    power = 1.0
    while power < number:
        power *= base
    return math.ceil(power)
