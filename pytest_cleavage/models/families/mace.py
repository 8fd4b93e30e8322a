"""MACE."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from ase import Atoms
from mace import data
from mace.calculators import MACECalculator
from mace.calculators.foundations_models import download_mace_mp_checkpoint
from mace.tools import torch_geometric, torch_tools

from pytest_cleavage.models.adapter import choose_head
from pytest_cleavage.models.spec import SHORTCUTS, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, totals


class MACEAdapter(TorchAdapter):
    shortcuts = SHORTCUTS
    cpu_batch_edges = 1_000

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
        return kinds in (["MACE"], ["ScaleShiftMACE"])

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        dtype = next(self.module.parameters()).dtype
        with torch_tools.default_dtype(dtype), torch.no_grad():
            batch = torch_geometric.Batch.from_data_list([self._graph(a) for a in structures])
            output = self.module(batch.to(self.calculator.device).to_dict(), compute_force=False)
        energies = output["node_energy"] * self.calculator.energy_units_to_eV
        return totals(energies, [len(atoms) for atoms in structures])

    def _graph(self, atoms: Atoms) -> Any:
        return data.AtomicData.from_config(
            data.config_from_atoms(atoms, head_name=self.head),
            z_table=self.calculator.z_table,
            cutoff=self.cutoff,
            heads=self.calculator.available_heads,
        )

    def atomic_numbers(self) -> Iterable[int]:
        return self.calculator.z_table.zs
