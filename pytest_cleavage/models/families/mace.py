"""MACE."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mace.calculators import MACECalculator
from mace.calculators.foundations_models import download_mace_mp_checkpoint
from mace.data.neighborhood import get_neighborhood
from mace.tools import torch_tools

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.models.adapter import choose_head
from pytest_cleavage.models.spec import SHORTCUTS, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, totals


class MACEAdapter(TorchAdapter):
    shortcuts = SHORTCUTS
    cpu_batch_edges = 3_000

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.models[0]
        self.head = calculator.head
        self.cutoff = float(calculator.r_max)

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        path = spec.checkpoint or ""
        if not Path(path).is_absolute():
            path = download_mace_mp_checkpoint(path)
        model = torch.load(path, map_location=device, weights_only=False)
        head = choose_head(spec.head, getattr(model, "heads", ["Default"]))
        dtype = spec.dtype or "float64"
        return MACECalculator(
            models=model, device=device, default_dtype=dtype, head=head, **spec.options
        )

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        # Not committees, nor the variants with charges or long-range terms.
        kinds = [type(model).__name__ for model in calculator.models]
        has_extra_inputs = hasattr(calculator.models[0], "joint_embedding")
        return kinds in (["MACE"], ["ScaleShiftMACE"]) and not has_extra_inputs

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        dtype = next(self.module.parameters()).dtype
        inputs = {
            name: torch.as_tensor(
                array, dtype=dtype if array.dtype == float else None, device=self.calculator.device
            )
            for name, array in self._inputs(batch).items()
        }
        with torch_tools.default_dtype(dtype), torch.no_grad(), self.kernels:
            output = self.module(inputs, compute_force=False)
        energies = output["node_energy"] * self.calculator.energy_units_to_eV
        return totals(energies, batch.sizes.tolist())

    def _inputs(self, batch: Batch) -> dict[str, np.ndarray]:
        """The model's input. MACE's own collation takes longer than a GPU's forward pass."""
        starts = batch.starts
        graphs = [
            get_neighborhood(each.positions, self.cutoff, (True,) * 3, each.cell.copy())
            for each in batch
        ]
        species = batch.numbers[:, None] == np.array(self.calculator.z_table.zs)
        if not species.any(axis=1).all():
            raise ValueError("the model lacks one of the elements")
        return {
            "node_attrs": species.astype(float),
            "positions": batch.positions,
            "cell": batch.cells.reshape(-1, 3),
            "edge_index": np.hstack([graph[0] + starts[i] for i, graph in enumerate(graphs)]),
            "shifts": np.concatenate([graph[1] for graph in graphs]),
            "unit_shifts": np.concatenate([graph[2] for graph in graphs]).astype(float),
            "batch": np.repeat(np.arange(len(batch)), batch.sizes),
            "ptr": starts,
            "head": np.full(len(batch), self.calculator.available_heads.index(self.head)),
        }

    def atomic_numbers(self) -> Iterable[int]:
        return self.calculator.z_table.zs
