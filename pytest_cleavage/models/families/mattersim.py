"""MatterSim."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from ase import Atoms
from mattersim.datasets.utils import converter
from mattersim.datasets.utils.build import build_dataloader
from mattersim.forcefield.potential import MatterSimCalculator, Potential, batch_to_dict
from torch_geometric.data import Batch, Data

from pytest_cleavage.models.spec import USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter

# From the release that has this class, the model expects a batch's triples to be renumbered. The
# makers' own loader does not do that, and its batches give wrong energies without an error.
_Graph = getattr(converter, "M3GNetData", Data)


class MatterSimAdapter(TorchAdapter):
    shortcuts = USUAL

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.potential.model
        self.cutoff = float(self.module.model_args["cutoff"])

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        potential = Potential.from_checkpoint(
            spec.checkpoint, device=device, load_training_state=False
        )
        dtype = spec.dtype or "float32"
        return MatterSimCalculator(potential, device=device, dtype=dtype, **spec.options)

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        return type(calculator.potential.model).__name__ == "M3Gnet"

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        loader = build_dataloader(
            structures,
            cutoff=self.cutoff,
            threebody_cutoff=self.module.model_args["threebody_cutoff"],
            only_inference=True,
        )
        graphs = Batch.from_data_list([_Graph(**graph.to_dict()) for graph in loader.dataset])
        dtype = next(self.module.parameters()).dtype
        batch = {
            key: value.to(dtype) if torch.is_tensor(value) and value.is_floating_point() else value
            for key, value in batch_to_dict(graphs, device=self.calculator.device).items()
        }
        with torch.no_grad():
            return self.module(batch).tolist()

    def atomic_numbers(self) -> Iterable[int]:
        return range(1, self.module.max_z + 1)
