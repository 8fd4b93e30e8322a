"""MatGL: TensorNet, M3GNet and the other models behind its `Potential`."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matgl
import numpy as np
import torch
from ase import Atoms, units
from ase.data import atomic_numbers
from ase.stress import full_3x3_to_voigt_6_stress
from matgl.ext.ase import Atoms2Graph, PESCalculator
from torch_geometric.data import Batch as GraphBatch

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.models.errors import WrongFile
from pytest_cleavage.models.spec import CPU_KERNELS, USUAL, ModelSpec
from pytest_cleavage.models.torch_adapter import (
    GraphAdapter,
    download_folder,
    switched_off,
    with_forces,
)
from pytest_cleavage.models.weights.torch_state import evaluation_mode

_OUTDATED = (
    "matgl says that these weights are for an earlier version of their model. It runs them, but "
    "can then be far less accurate than they were trained to be"
)
_FILES = ("model.json", "model.pt", "state.pt")


class MatGLAdapter(GraphAdapter):
    shortcuts = USUAL | {CPU_KERNELS}

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.module = calculator.potential
        self.cutoff = float(calculator.cutoff)
        self._converter = Atoms2Graph(calculator.element_types, self.cutoff)

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        source = spec.checkpoint or ""
        if "://" in source:
            source = str(_download(source))
        elif Path(source).is_file():
            if Path(source).name not in _FILES:
                raise WrongFile("one file, and a MatGL model is a folder")
            source = str(Path(source).parent)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            potential = matgl.load_model(source).to(device)
        is_outdated = any("model version" in str(each.message) for each in said)
        if is_outdated and _saved_as(source) == ("TensorNet", 1):
            _reverse_edges(potential.model.tensor_embedding)
            is_outdated = False
        calculator = PESCalculator(potential, **{"stress_unit": "eV/A3", **spec.options})
        calculator.is_outdated = is_outdated
        return calculator

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        return not calculator.compute_charge and calculator.state_attr is None

    def identity(self) -> dict[str, Any]:
        is_outdated = getattr(self.calculator, "is_outdated", False)
        return super().identity() | ({"warning": _OUTDATED} if is_outdated else {})

    def in_use(self) -> AbstractContextManager[object]:
        return evaluation_mode([self.module])

    def stress(self, atoms: Atoms) -> Any:
        """The calculator's default is GPa, which is not ASE's unit."""
        stress = np.asarray(self.calculator.get_stress(atoms))
        voigt = stress if stress.shape == (6,) else full_3x3_to_voigt_6_stress(stress)
        return voigt * units.GPa / self.calculator.conversion_factor

    def build_graphs(self, batch: Batch) -> Any:
        each = (self._converter.get_graph(structure.atoms()) for structure in batch)
        graphs, lattices, states = zip(*each, strict=True)
        cells = torch.stack([lattice.reshape(3, 3) for lattice in lattices])
        return GraphBatch.from_data_list(graphs), cells, torch.as_tensor(np.array(states))

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        unwanted = "calc_forces", "calc_stresses", "calc_hessian", "calc_magmom"
        with switched_off([self.module], *unwanted), torch.no_grad(), self.cpu_kernels:
            return self.module(*self.graphs(batch))[0].flatten().tolist()

    def forces_batch(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        with switched_off([self.module], "calc_stresses", "calc_hessian"):
            energies, forces, *_ = self.module(*self.graphs(batch))
        return with_forces(energies.flatten().tolist(), forces, batch)

    def atomic_numbers(self) -> Iterable[int]:
        return [atomic_numbers[symbol] for symbol in self.calculator.element_types]


def _saved_as(source: str) -> tuple[str, int] | None:
    """The class and the version of the model in a folder."""
    if not (path := Path(source, "model.json")).is_file():
        return None
    model = json.loads(path.read_text(encoding="utf-8"))["kwargs"]["model"]
    return model["@class"], model["@model_version"]


@torch.no_grad()
def _reverse_edges(embedding: Any) -> None:
    """The first TensorNet summed an edge's message at its end, and matgl 3 does so at its start.

    Every edge has a reverse, so the same sum comes from weights that swap the two atoms and
    change the sign of the one tensor that is odd in the edge's direction.
    """
    units = embedding.units
    embedding.emb2.weight.copy_(embedding.emb2.weight.roll(units, dims=1))
    if hasattr(embedding, "distance_proj2"):
        odd, rows = embedding.distance_proj2, slice(None)
    else:  # With Warp's kernels, the three projections are one layer.
        odd, rows = embedding.distance_proj, slice(units, 2 * units)
    odd.weight[rows] *= -1
    odd.bias[rows] *= -1


def _download(address: str) -> Path:
    """A folder of the makers' three files. Later releases of matgl have dropped some models."""
    folder = download_folder() / f"matgl-{hashlib.sha256(address.encode()).hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    for name in _FILES:
        if not (folder / name).exists():
            torch.hub.download_url_to_file(f"{address}/{name}", str(folder / name))
    return folder
