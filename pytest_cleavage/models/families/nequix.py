"""Nequix. JAX compiles for seconds at each new shape, so graphs are padded to a few."""

from __future__ import annotations

import hashlib
import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jraph
import numpy as np
from ase import Atoms
from nequix.calculator import NequixCalculator
from nequix.data import preprocess_graph

from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.spec import SHORTCUTS, ModelSpec

# A shape is named by its edges. The smallest holds any probe, and still fits a CPU's cache.
_SMALLEST_SHAPE = 1024
_EDGES_PER_NODE = 16
#: A compilation takes about as long as a calculator call on this many edges.
_COMPILATION_EDGES = 30_000
# XLA's own loops beat its kernel library on the tiny matrices of a tensor product.
_CPU_OPTIONS: Any = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_prefer_vector_width": 512}


class NequixAdapter(Adapter):
    shortcuts = SHORTCUTS
    cpu_batch_edges = 40_000  # `forward` cuts a batch up, and packs a long one more tightly.

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.cutoff = float(calculator.cutoff)
        self._weights, self._structure = eqx.partition(calculator.model, eqx.is_array)
        self._compiled: dict[int, Any] = {}
        self._plain_shapes: set[int] = set()
        self._wasted_edges: Counter[int] = Counter()
        calculator._pad_graph_jax = self._pad_plain

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        options = {"use_kernel": False, **spec.options}
        path = Path(spec.checkpoint or "")
        if not path.is_absolute():
            return NequixCalculator(spec.checkpoint, **options)
        # Given the other back end's file, the makers' loader writes a converted one beside it.
        options["backend"] = "jax" if path.suffix == ".nqx" else "torch"
        return NequixCalculator(model_path=path, **options)

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        return calculator.backend == "jax"

    def plain(self, atoms: Atoms) -> float:
        known, start = len(self._plain_shapes), time.perf_counter()
        energy = super().plain(atoms)
        if len(self._plain_shapes) == known:
            return energy
        self.warmup_seconds += time.perf_counter() - start
        return self.plain(atoms)

    def _pad_plain(self, graph: Any, *_: Any) -> Any:
        """Share a roomy shape, until its padding has cost as much as compiling a snug one."""
        needed = _room(int(graph.n_edge[0]), int(graph.n_node[0]))
        snug, roomy = _round_up(max(needed, 64), 1.25), _roomy(needed)
        self._wasted_edges[snug] += roomy - snug
        shape = snug if self._wasted_edges[snug] > _COMPILATION_EDGES else roomy
        self._plain_shapes.add(shape)
        return jraph.pad_with_graphs(graph, shape // _EDGES_PER_NODE + 1, shape, n_graph=2)

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        indices = self.calculator.atom_indices
        graphs = [preprocess_graph(atoms, indices, self.cutoff, False) for atoms in structures]
        rooms = [_room(len(graph["senders"]), len(graph["species"])) for graph in graphs]
        energies: dict[int, float] = {}
        waiting = sorted(range(len(graphs)), key=lambda index: -rooms[index])
        while waiting:
            shape = free = _roomy(rooms[waiting[0]] if self.device() == "cpu" else sum(rooms))
            taken = []
            for index in waiting:
                if rooms[index] <= free:
                    taken.append(index)
                    free -= rooms[index]
            energies.update(zip(taken, self._run([graphs[i] for i in taken], shape), strict=True))
            waiting = [index for index in waiting if index not in energies]
        return [energies[index] for index in range(len(graphs))]

    def _run(self, graphs: Sequence[dict[str, Any]], shape: int) -> list[float]:
        # Spare edges join the last node, which is always spare, to itself.
        last = shape // _EDGES_PER_NODE
        species = np.zeros(last + 1, np.int32)
        senders, receivers = np.full((2, shape), last, np.int32)
        vectors = np.full((shape, 3), self.cutoff, np.float32)
        spans, node, edge = [], 0, 0
        for graph in graphs:
            nodes = slice(node, node + len(graph["species"]))
            edges = slice(edge, edge + len(graph["senders"]))
            species[nodes] = graph["species"]
            senders[edges], receivers[edges] = graph["senders"] + node, graph["receivers"] + node
            vectors[edges] = (
                graph["positions"][graph["senders"]]
                - graph["positions"][graph["receivers"]]
                + graph["shifts"] @ np.asarray(graph["cell"])
            )
            spans.append(nodes)
            node, edge = nodes.stop, edges.stop
        arguments = self._weights, vectors, species, senders, receivers
        if shape not in self._compiled:
            self._compiled[shape] = self._compile(arguments)
        atom_energies = np.asarray(self._compiled[shape](*arguments), np.float64)
        return [float(atom_energies[nodes].sum()) for nodes in spans]

    def _compile(self, arguments: Sequence[Any]) -> Any:
        def atom_energies(weights: Any, *graph: Any) -> Any:
            return eqx.combine(weights, self._structure).node_energies(*graph)

        start = time.perf_counter()
        lowered = jax.jit(atom_energies).lower(*arguments)
        try:
            compiled = lowered.compile(_CPU_OPTIONS)
        except RuntimeError:  # The options' names change between releases of XLA.
            compiled = lowered.compile()
        compiled(*arguments).block_until_ready()
        self.warmup_seconds += time.perf_counter() - start
        return compiled

    def atomic_numbers(self) -> Iterable[int]:
        return self.calculator.atom_indices

    def identity(self) -> dict[str, str | None]:
        model = self.calculator.model
        leaves = [*jax.tree.leaves(self._weights), model.scale, model.shift]
        digest = hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in leaves))
        return {"weights": digest.hexdigest(), "head": None, "dtype": str(leaves[0].dtype)}

    def device(self) -> str:
        return "cpu" if jax.default_backend() == "cpu" else "cuda"


def _room(edges: int, nodes: int) -> int:
    return max(edges, nodes * _EDGES_PER_NODE)


def _roomy(needed: int) -> int:
    return _round_up(max(needed, _SMALLEST_SHAPE), 2)


def _round_up(number: int, base: float) -> int:
    power = 1.0
    while power < number:
        power *= base
    return math.ceil(power)
