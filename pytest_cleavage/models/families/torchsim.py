"""Any TorchSim `ModelInterface`. It comes from a factory, and has no calculator of its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.stress import full_3x3_to_voigt_6_stress
from torch_sim.io import atoms_to_state

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.spec import USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, switched_off, with_forces
from pytest_cleavage.models.weights.torch_state import evaluation_mode


class TorchSimAdapter(TorchAdapter):
    shortcuts = USUAL

    def __init__(self, model: Any) -> None:
        super().__init__(_Calculator(model))
        self.module = model

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        raise CleavageError("A TorchSim model needs a `factory` that returns it.")

    def in_use(self) -> AbstractContextManager[object]:
        return evaluation_mode([self.module])

    def identity(self) -> dict[str, Any]:
        return {}  # A pair potential holds no weights. Any that it holds are found.

    def device(self) -> str:
        return torch.device(self.module.device).type

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        # The interface has no switch, but most models read these two.
        with switched_off([self.module], "_compute_forces", "_compute_stress"):
            return _call(self.module, structures)["energy"].flatten().tolist()

    def forces_batch(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        with switched_off([self.module], "_compute_stress"):
            output = _call(self.module, [structure.atoms() for structure in batch])
        return with_forces(output["energy"].flatten().tolist(), output["forces"], batch)


class _Calculator(Calculator):
    """One structure at a time, with all that the model gives: what the audit compares with."""

    implemented_properties = ["energy", "forces", "stress"]

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def calculate(self, atoms: Atoms, *_: Any) -> None:
        super().calculate(atoms)
        output = _call(self.model, [atoms])
        arrays = {
            name: output[name].detach().cpu().numpy()
            for name in self.implemented_properties
            if output.get(name) is not None
        }
        self.results = arrays | {"energy": arrays["energy"].item()}
        if "stress" in arrays:
            self.results["stress"] = full_3x3_to_voigt_6_stress(arrays["stress"].reshape(3, 3))


def _call(model: Any, structures: Sequence[Atoms]) -> Any:
    return model(atoms_to_state(list(structures), device=model.device, dtype=model.dtype))
