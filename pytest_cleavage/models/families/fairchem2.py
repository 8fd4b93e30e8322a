"""fairchem-core 2: UMA."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch
from ase import Atoms
from fairchem.core import FAIRChemCalculator, pretrained_mlip
from fairchem.core.datasets.atomic_data import atomicdata_list_to_batch
from fairchem.core.units.mlip_unit.api.inference import guess_inference_settings

from pytest_cleavage.models.adapter import choose_head
from pytest_cleavage.models.spec import USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import SeededAdapter, switched_off


class UMAAdapter(SeededAdapter):
    shortcuts = USUAL
    cpu_batch_edges = 1_000

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self._unit = calculator.predictor
        if self._unit.inference_settings.merge_mole:
            # The unit would do this itself at the second composition, in mid-run.
            self._unit._fall_back_with(
                "The structures vary in composition.", merge_mole=False, compile=False, nitro=False
            )
        self._unit.move_to_device()
        self.module = self._unit.model.module
        self.head = calculator.task_name
        self.cutoff = float(self.module.backbone.cutoff)
        tasks = self._unit.dataset_to_tasks[self.head]
        self._output = next(task.name for task in tasks if task.property == "energy")

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        dtype = spec.dtype or "float32"
        settings = replace(guess_inference_settings("batch"), base_precision_dtype=dtype)
        options = {"inference_settings": settings, **spec.options}
        unit = pretrained_mlip.get_predict_unit(spec.checkpoint, device=device, **options)
        return FAIRChemCalculator(unit, choose_head(spec.head, list(unit.dataset_to_tasks)))

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        # Not a unit that is spread over processes, nor an early release's.
        return hasattr(calculator.predictor, "_fall_back_with")

    def seeded_forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        for atoms in structures:
            self._unit.validate_atoms_data(atoms, self.head)  # It fills in charge and spin.
        batch = atomicdata_list_to_batch([self.calculator.a2g(atoms) for atoms in structures])
        predict = inspect.unwrap(type(self._unit).predict)  # Its wrapper insists on forces.
        gradients = switched_off([self.module.backbone.regress_config], "forces", "stress")
        with gradients, torch.no_grad():
            return predict(self._unit, batch)[self._output].flatten().tolist()
