"""SevenNet."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sevenn._keys as keys
import torch
from ase import Atoms
from sevenn.atom_graph_data import AtomGraphData
from sevenn.calculator import SevenNetCalculator
from sevenn.train.dataload import unlabeled_atoms_to_graph
from torch_geometric.data import Batch

from pytest_cleavage.models.adapter import choose_head
from pytest_cleavage.models.spec import SHORTCUTS, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, totals


class SevenNetAdapter(TorchAdapter):
    shortcuts = SHORTCUTS
    cpu_batch_edges = 3_000

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.model
        self.head = calculator.modal
        self.cutoff = float(calculator.cutoff)
        # The same layers less the one that differentiates; the calculator keeps its own list.
        self._energy_model = copy.copy(self.module)
        self._energy_model._modules = self.module._modules.copy()
        self._energy_model.delete_module_by_key("force_output")
        self._energy_model.key_grad = None

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        calculator = SevenNetCalculator(
            spec.checkpoint, device=device, modal=spec.head, **spec.options
        )
        choose_head(spec.head, list(calculator.model.modal_map or []))
        return calculator

    @contextmanager
    def in_use(self) -> Iterator[None]:
        batched = self.module.is_batch_data  # True while it is being trained.
        self.module.set_is_batch_data(False)
        try:
            yield
        finally:
            self.module.set_is_batch_data(batched)

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        batch = Batch.from_data_list([self._graph(atoms) for atoms in structures])
        self._energy_model.set_is_batch_data(True)
        try:
            with torch.inference_mode(), self.kernels:
                output = self._energy_model(batch.to(self.calculator.device))
        finally:
            self._energy_model.set_is_batch_data(False)
        return totals(output[keys.ATOMIC_ENERGY], [len(atoms) for atoms in structures])

    def _graph(self, atoms: Atoms) -> Any:
        graph = AtomGraphData.from_numpy_dict(unlabeled_atoms_to_graph(atoms, self.cutoff))
        if self.head:
            graph[keys.DATA_MODALITY] = self.head
        return graph

    def atomic_numbers(self) -> Iterable[int]:
        return self.calculator.type_map
