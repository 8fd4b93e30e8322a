"""PET, and any other metatomic model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from ase import Atoms
from metatomic_ase import MetatomicCalculator

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY, PRIMITIVE, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, downloaded


class PETAdapter(TorchAdapter):
    # It learns to be invariant to rotation, and is not exactly so. A shared bulk is a rotated one.
    shortcuts = frozenset({ENERGY_ONLY, BATCH, PRIMITIVE})
    weights_set_dtype = True

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self._inner = _unwrapped(calculator)
        self.module = self._inner._model
        self.cutoff = max(each.cutoff for each in self.module.requested_neighbor_lists())

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        path = Path(spec.checkpoint or "")
        if path.is_absolute() and path.suffix != ".ckpt":
            return MetatomicCalculator(path, device=device, **spec.options)
        # These import the trainer, which an export does not need.
        from upet._models import _resolve_and_download_checkpoint as fetch
        from upet.ase import UPETCalculator

        options = dict(spec.options)
        version = options.pop("version", "latest")
        if not path.is_absolute():
            model, _, size = path.name.lower().rpartition("-")
            path = downloaded(f"{path.name}-{version}", lambda: fetch(model, size, version)[2])
        return UPETCalculator(checkpoint_path=path, device=device, **options)

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        # Not one that averages over rotations.
        return type(_unwrapped(calculator)) is MetatomicCalculator

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        with torch.no_grad():
            found = self._inner.compute_energy(list(structures), per_atom=True)
        return [float(energies.sum()) for energies in found["energies"]]

    def forces_batch(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        found = self._inner.compute_energy([structure.atoms() for structure in batch], True)
        return list(zip(found["energy"], found["forces"], strict=True))

    def atomic_numbers(self) -> Iterable[int]:
        return self.module.capabilities().atomic_types


def _unwrapped(calculator: Any) -> Any:
    return getattr(calculator, "calculator", calculator)
