"""NequIP and Allegro."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from ase.data import atomic_numbers
from nequip.data import AtomicDataDict
from nequip.integrations.ase import NequIPCalculator
from nequip.model.saved_models.load_utils import _get_model_file_path

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.models.errors import WrongFile
from pytest_cleavage.models.spec import CPU_KERNELS, USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter, downloaded, totals, with_forces


class NequIPAdapter(TorchAdapter):
    shortcuts = USUAL | {CPU_KERNELS}
    weights_set_dtype = True

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.model
        self.cutoff = float(self.module.metadata["r_max"])

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        source = spec.checkpoint or ""
        if source.endswith((".nequip.pth", ".nequip.pt2")):
            raise WrongFile("a model compiled for one device and one program")
        if source.startswith("nequip.net:"):
            source = str(downloaded(source, lambda: _fetch(source)))
        options = {"chemical_species_to_atom_type_map": True, **spec.options}
        return NequIPCalculator._from_saved_model(source, device=device, **options)

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        # A compiled model always differentiates, and may take only one structure.
        is_scripted = isinstance(calculator.model, torch.jit.ScriptModule)
        return not is_scripted and bool(_differentiators(calculator.model))

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        inputs = self._inputs(batch)
        with _without_derivatives(self.module), torch.no_grad(), self.cpu_kernels:
            return self._energies(self.module(inputs), batch)

    def forces_batch(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        output, calculator = self.module(self._inputs(batch)), self.calculator
        scale = calculator.energy_units_to_eV / calculator.length_units_to_A
        forces = scale * output[AtomicDataDict.FORCE_KEY]
        return with_forces(self._energies(output, batch), forces, batch)

    def _inputs(self, batch: Batch) -> Any:
        graphs = [self.calculator.atoms_to_data(structure.atoms()) for structure in batch]
        return AtomicDataDict.batched_from_list(graphs)

    def _energies(self, output: Any, batch: Batch) -> list[float]:
        energies = output[AtomicDataDict.PER_ATOM_ENERGY_KEY] * self.calculator.energy_units_to_eV
        return totals(energies, batch.sizes.tolist())

    def atomic_numbers(self) -> Iterable[int] | None:
        names = self.module.metadata["type_names"].split()
        is_by_element = set(names) <= atomic_numbers.keys()
        return [atomic_numbers[name] for name in names] if is_by_element else None


def _fetch(name: str) -> Path:
    with _get_model_file_path(name) as path:
        return path


def _differentiators(model: Any) -> list[Any]:
    """Found by name, since a package brings its own copy of nequip, of any release."""
    return [layer for layer in model.modules() if type(layer).__name__ == "ForceStressOutput"]


@contextmanager
def _without_derivatives(model: Any) -> Iterator[None]:
    layers = _differentiators(model)
    for layer in layers:
        layer.forward = layer.func.forward
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
