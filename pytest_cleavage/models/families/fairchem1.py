"""fairchem-core 1: eSEN and EquiformerV2."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from ase import Atoms
from fairchem.core import OCPCalculator
from fairchem.core.datasets import data_list_collater
from fairchem.core.models.esen.esen import MLP_EFS_Head
from fairchem.core.trainers import OCPTrainer

from pytest_cleavage.models.spec import ENERGY_ONLY, USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import SeededAdapter, download_folder, switched_off
from pytest_cleavage.models.weights.torch_state import evaluation_mode, weights_restored


class OCPAdapter(SeededAdapter):
    cpu_batch_edges = 1_000

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self._trainer = calculator.trainer
        self.module = self._trainer.model
        backbone = getattr(self.module, "backbone", self.module)
        self.cutoff = float(getattr(backbone, "cutoff", self.cutoff))
        # EquiformerV2's energy moves with its random frames, so with its batch-mates too.
        is_esen = type(backbone).__name__.startswith("eSEN")
        self.shortcuts = USUAL if is_esen else frozenset({ENERGY_ONLY})

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        if Path(spec.checkpoint or "").is_absolute():
            source = {"checkpoint_path": spec.checkpoint}
        else:
            source = {"model_name": spec.checkpoint, "local_cache": str(download_folder())}
        return OCPCalculator(cpu=device == "cpu", **{"seed": 0, **source, **spec.options})

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        trainer = calculator.trainer
        return type(trainer)._forward is OCPTrainer._forward and trainer.scaler is None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with evaluation_mode([self.module]), ExitStack() as stack:
            if self._trainer.ema is not None:  # The calculator runs the averaged weights.
                stack.enter_context(weights_restored(self.module))
                self._trainer.ema.copy_to()
            yield

    def seeded_forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        graphs = [self.calculator.a2g.convert(atoms) for atoms in structures]
        batch = data_list_collater(graphs, otf_graph=True).to(self._trainer.device)
        gradients = switched_off(self.module.modules(), "regress_forces", "regress_stress")
        with gradients, torch.no_grad():
            energies = self._energies(batch)
            if isinstance(energies, dict):
                energies = energies["energy"]
            energies = self._trainer._denorm_preds("energy", energies.view(-1, 1), batch)
        return energies.flatten().tolist()

    def _energies(self, batch: Any) -> Any:
        heads = getattr(self.module, "output_heads", {})
        for head in heads.values():
            if type(head).__name__ == MLP_EFS_Head.__name__:
                # Its denoising namesake has the same energy, but cannot do without forces.
                return MLP_EFS_Head.forward(head, batch, self.module.backbone(batch))["energy"]
        if "energy" in heads:
            return heads["energy"](batch, self.module.backbone(batch))
        return self.module(batch)["energy"]
