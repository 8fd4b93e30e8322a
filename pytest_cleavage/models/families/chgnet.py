"""CHGNet."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from chgnet.graph import CrystalGraph, CrystalGraphConverter
from chgnet.model import CHGNet, CHGNetCalculator
from pymatgen.optimization.neighbors import find_points_in_spheres

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.patching import patched
from pytest_cleavage.models.spec import CPU_KERNELS, USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import GraphAdapter
from pytest_cleavage.models.weights.torch_state import evaluation_mode


class CHGNetAdapter(GraphAdapter):
    shortcuts = USUAL | {CPU_KERNELS}
    cpu_batch_edges = 5_000

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.model
        self.cutoff = float(self.module.graph_converter.atom_graph_cutoff)

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        if Path(spec.checkpoint or "").is_absolute():
            saved = torch.load(spec.checkpoint, map_location="cpu", weights_only=False)["model"]
            # Weights from before 0.3.0 have a bias that their saved arguments do not mention.
            biased = "atom_conv_layers.0.mlp_out.layers.1.bias" in saved["state_dict"]
            saved["model_args"].setdefault("mlp_out_bias", biased)
            model = CHGNet.from_dict(saved)
        else:
            model = CHGNet.load(model_name=spec.checkpoint, use_device=device, verbose=False)
        return CHGNetCalculator(model, use_device=device, **spec.options)

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        return type(calculator.model.graph_converter) is CrystalGraphConverter

    def in_use(self) -> AbstractContextManager[object]:
        return evaluation_mode([self.module])  # As the calculator sets it for each call.

    def build_graphs(self, batch: Batch) -> list[Any]:
        return [self._graph(structure) for structure in batch]

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        with torch.inference_mode(), self.cpu_kernels:
            return self._energies(self._on_device(batch)).tolist()

    def forces_batch(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        """The model's own way to them also builds the graph that training needs, and is slower."""
        graphs = self._on_device(batch)
        fractions = [graph.atom_frac_coord.requires_grad_() for graph in graphs]
        energies = self._energies(graphs)
        slopes = torch.autograd.grad(energies.sum(), fractions, materialize_grads=True)
        forces = (
            -slope.cpu().numpy() @ np.linalg.inv(cell).T
            for slope, cell in zip(slopes, batch.cells, strict=True)
        )
        return list(zip(energies.tolist(), forces, strict=True))

    def _on_device(self, batch: Batch) -> list[Any]:
        return [graph.to(self.calculator.device) for graph in self.graphs(batch)]

    def _energies(self, graphs: Sequence[Any]) -> Any:
        # The model skips its bond layers if a batch has no angle at all, which changes the
        # energy under some weights. So structures with none go in a batch of their own.
        angled = np.array([len(graph.bond_graph) > 0 for graph in graphs])
        parts = list(filter(len, map(np.flatnonzero, (angled, ~angled))))
        with self._without_last_angles():
            found = [
                self.module([graphs[place] for place in part.tolist()], task="e") for part in parts
            ]
        energies = torch.cat([each["e"] for each in found]).double()
        if self.module.is_intensive:
            energies = energies * torch.cat([each["atoms_per_graph"] for each in found])
        return energies[np.argsort(np.concatenate(parts)).tolist()]

    def _without_last_angles(self) -> AbstractContextManager[object]:
        """No layer reads the angles' last update."""
        layers = self.module.angle_layers
        last = dict.fromkeys(list(layers._modules)[-1:])
        return patched(layers, "_modules", layers._modules | last)

    def _graph(self, structure: Structure) -> Any:
        """The converter's graph, without its Python object for every edge."""
        bond_cutoff = self.module.graph_converter.bond_graph_cutoff
        cell, positions = map(np.ascontiguousarray, (structure.cell, structure.positions))
        first, second, images, lengths = find_points_in_spheres(
            positions, positions, self.cutoff, np.ones(3, np.int64), cell
        )
        # Each bond once, as the first half of the directed edges; the second half is its mirror.
        once = (first < second) | ((first == second) & (images @ [1e6, 1e3, 1] > 0))
        pairs, images = np.column_stack([first, second])[once], images[once]
        edges = np.concatenate([pairs, pairs[:, ::-1]])
        bonds = np.tile(np.arange(len(pairs)), 2)
        short = np.flatnonzero(np.tile(lengths[once] < bond_cutoff, 2))
        left, right = short[_pairs_that_meet(edges[short, 0])]
        angles = np.column_stack([edges[left, 0], bonds[left], left, bonds[right], right])
        indices = {
            "atomic_number": structure.numbers,
            "atom_graph": edges,
            "directed2undirected": bonds,
            "undirected2directed": bonds[: len(pairs)],
            "bond_graph": angles,
        }
        numbers = {
            "atom_frac_coord": positions @ np.linalg.inv(cell),
            "neighbor_image": np.concatenate([images, -images]),
            "lattice": cell,
        }
        return CrystalGraph(
            **{name: torch.from_numpy(array.astype(np.int32)) for name, array in indices.items()},
            **{name: torch.from_numpy(array.astype(np.float32)) for name, array in numbers.items()},
            atom_graph_cutoff=self.cutoff,
            bond_graph_cutoff=bond_cutoff,
        )

    def atomic_numbers(self) -> Iterable[int]:
        return range(1, self.module.atom_embedding.embedding.num_embeddings + 1)


def _pairs_that_meet(centres: np.ndarray) -> np.ndarray:
    """Two rows of indices: every ordered pair of different edges with the same centre."""
    order = np.argsort(centres, kind="stable")
    ordered = centres[order]
    starts = np.searchsorted(ordered, ordered)
    counts = np.searchsorted(ordered, ordered, side="right") - starts
    left = np.repeat(np.arange(len(order)), counts)
    right = np.arange(len(left)) + np.repeat(starts + counts - np.cumsum(counts), counts)
    return order[np.array([left, right])[:, left != right]]
