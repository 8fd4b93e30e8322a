"""ORB."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from ase import Atoms
from orb_models.forcefield.inference.calculator import ORBCalculator
from orb_models.forcefield.pretrained import ORB_PRETRAINED_MODELS

from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.models.patching import patched
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY, ModelSpec
from pytest_cleavage.models.torch_adapter import TorchAdapter


class ORBAdapter(TorchAdapter):
    # It is not invariant to rotation, and its neighbour cap makes the choice of cell matter.
    shortcuts = frozenset({ENERGY_ONLY, BATCH})

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.model
        self.cutoff = float(calculator.adapter.radius)

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        # A file holds weights only, so one of the makers' models lends it an architecture.
        options = dict(spec.options)
        name = options.pop("architecture", spec.checkpoint)
        weights = {"weights_path": spec.checkpoint}
        if spec.checkpoint in ORB_PRETRAINED_MODELS:
            name, weights = spec.checkpoint, {}
        if name not in ORB_PRETRAINED_MODELS:
            raise CleavageError(
                f"{name} is not one of ORB's models. With weights of your own, name the model "
                f"that they fit as `options.architecture`. {nearest(name, ORB_PRETRAINED_MODELS)}"
            )
        precision = "float64" if spec.dtype == "float64" else "float32-highest"
        model, graph_maker = ORB_PRETRAINED_MODELS[name](
            device=device, precision=precision, compile=False, **weights
        )
        return ORBCalculator(model, graph_maker, device=device, **options)

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        # Not the variants with dispersion or charges.
        heads = set(getattr(calculator.model, "heads", ()))
        plain_heads = "energy" in heads and heads <= {"energy", "forces", "stress", "confidence"}
        return plain_heads and not calculator.expects_charge_and_spin

    def in_use(self) -> AbstractContextManager[object]:
        # A GPU finds neighbours in no fixed order, and so would break ties at the cap at random.
        maker = self.calculator.adapter
        build = maker.from_ase_atoms

        def on_cpu(*arguments: Any, **options: Any) -> Any:
            return build(*arguments, **options | {"device": "cpu"})

        return patched(maker, "from_ase_atoms", on_cpu)

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        graphs = [self._graph(atoms) for atoms in structures]
        batch = type(graphs[0]).batch(graphs).to(self.calculator.device)
        with torch.no_grad():
            features = self.module.model(batch)["node_features"]
            energies = self.module.heads["energy"].predict(features, batch)
            if self.module.pair_repulsion:
                energies = energies + self.module.pair_repulsion_fn(batch)["energy"]
        return energies.flatten().tolist()

    def _graph(self, atoms: Atoms) -> Any:
        # One at a time, so that a tie at the cap is broken as the calculator breaks it.
        return self.calculator.adapter.from_ase_atoms(
            atoms,
            max_num_neighbors=self.calculator.max_num_neighbors,
            edge_method=self.calculator.edge_method,
            half_supercell=self.calculator.half_supercell,
        )
