"""CHGNet."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from ase import Atoms
from chgnet.model import CHGNet, CHGNetCalculator
from pymatgen.core import Structure

from pytest_cleavage.models.spec import SHORTCUTS, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter


class CHGNetAdapter(TorchAdapter):
    shortcuts = SHORTCUTS
    cpu_batch_edges = 4_000

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.model.eval()
        self.cutoff = float(self.module.graph_converter.atom_graph_cutoff)

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        if Path(spec.checkpoint or "").is_absolute():
            model = CHGNet.from_file(spec.checkpoint)
        else:
            model = CHGNet.load(model_name=spec.checkpoint, use_device=device, verbose=False)
        return CHGNetCalculator(model, use_device=device, **spec.options)

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        with torch.inference_mode():
            graphs = [self._graph(atoms).to(self.calculator.device) for atoms in structures]
            energies = self.module(graphs, task="e")["e"].tolist()
        if not self.module.is_intensive:
            return energies
        return [energy * len(atoms) for energy, atoms in zip(energies, structures, strict=True)]

    def _graph(self, atoms: Atoms) -> Any:
        structure = Structure(
            atoms.cell.array, atoms.numbers.tolist(), atoms.positions, coords_are_cartesian=True
        )
        return self.module.graph_converter(structure)

    def atomic_numbers(self) -> Iterable[int]:
        return range(1, self.module.atom_embedding.embedding.num_embeddings + 1)
