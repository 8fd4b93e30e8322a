"""Nequix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jraph
import numpy as np
from nequix.calculator import NequixCalculator
from nequix.data import preprocess_graph

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.padded_adapter import PaddedAdapter, round_up, shared_shape
from pytest_cleavage.models.patching import patched
from pytest_cleavage.models.spec import USUAL, ModelSpec

#: A compilation takes about as long as a calculator call on this many edges.
_COMPILATION_EDGES = 30_000
# XLA's own loops beat its kernel library on the tiny matrices of a tensor product.
_CPU_OPTIONS: Any = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_cpu_prefer_vector_width": 512}


class NequixAdapter(PaddedAdapter):
    shortcuts = USUAL
    edges_per_node = 16

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.cutoff = float(calculator.cutoff)
        self._weights, self._structure = eqx.partition(calculator.model, eqx.is_array)
        self._compiled: dict[int, Any] = {}
        self._plain_shapes: set[int] = set()
        self._wasted_edges: Counter[int] = Counter()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        # Nequix's padding recompiles for almost every input size.
        with patched(self.calculator, "_pad_graph_jax", self._pad_plain):
            yield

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
        return calculator.backend == "jax" and hasattr(calculator, "_pad_graph_jax")

    def plain_shapes(self) -> int:
        return len(self._plain_shapes)

    def _pad_plain(self, graph: Any, *_: Any) -> Any:
        """Reuse a larger compiled size until the wasted work exceeds one compilation."""
        needed = self.room(int(graph.n_node[0]), int(graph.n_edge[0]))
        tight, shared = round_up(max(needed, 64), 1.25), shared_shape(needed)
        self._wasted_edges[tight] += shared - tight
        shape = tight if self._wasted_edges[tight] > _COMPILATION_EDGES else shared
        self._plain_shapes.add(shape)
        return jraph.pad_with_graphs(graph, self.nodes(shape), shape, n_graph=2)

    def graph(self, structure: Structure) -> tuple[Any, int]:
        atoms = structure.atoms()  # The makers' graph code takes nothing else.
        graph = preprocess_graph(atoms, self.calculator.atom_indices, self.cutoff, False)
        ends = np.array([graph["senders"], graph["receivers"]])
        senders, receivers = atoms.positions[ends]
        vectors = senders - receivers + graph["shifts"] @ atoms.cell.array
        return (graph["species"], ends, vectors), len(vectors)

    def atom_energies(self, graphs: Sequence[Any], nodes: int, edges: int) -> Any:
        species = np.zeros(nodes, np.int32)
        ends = np.full((2, edges), nodes - 1, np.int32)
        vectors = np.full((edges, 3), self.cutoff, np.float32)
        node = edge = 0
        for own_species, own_ends, own_vectors in graphs:
            species[node : node + len(own_species)] = own_species
            ends[:, edge : edge + len(own_vectors)] = own_ends + node
            vectors[edge : edge + len(own_vectors)] = own_vectors
            node, edge = node + len(own_species), edge + len(own_vectors)
        arguments = self._weights, vectors, species, *ends
        if edges not in self._compiled:
            self._compiled[edges] = self._compile(arguments)
        return self._compiled[edges](*arguments)

    def _compile(self, arguments: Sequence[Any]) -> Any:
        def node_energies(weights: Any, *graph: Any) -> Any:
            return eqx.combine(weights, self._structure).node_energies(*graph)

        lowered = jax.jit(node_energies).lower(*arguments)
        try:
            return lowered.compile(_CPU_OPTIONS)
        except RuntimeError:  # The options' names change between releases of XLA.
            return lowered.compile()

    def atomic_numbers(self) -> Iterable[int]:
        return self.calculator.atom_indices

    def weights(self) -> Iterable[Any]:
        model = self.calculator.model
        return [*jax.tree.leaves(self._weights), model.scale, model.shift]

    def device(self) -> str:
        return "cpu" if jax.default_backend() == "cpu" else "cuda"
