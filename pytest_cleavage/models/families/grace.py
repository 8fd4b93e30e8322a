"""GRACE."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ase.data import atomic_numbers
from tensorpotential import constants
from tensorpotential.calculator import TPCalculator, foundation_models

# isort: split
import tensorflow as tf  # After tensorpotential, which configures it.

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.padded_adapter import PaddedAdapter
from pytest_cleavage.models.spec import USUAL, ModelSpec


class GRACEAdapter(PaddedAdapter):
    shortcuts = USUAL
    edges_per_node = 40
    weights_set_dtype = True

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self.cutoff = float(calculator.cutoff)
        self._builder = calculator.geom_data_builder
        self._model = calculator.models[0]
        # The export always differentiates, but XLA drops whatever this result does not need.
        self._energy_only = tf.function(
            lambda batch: self._model.compute(batch)[constants.PREDICT_ATOMIC_ENERGY],
            jit_compile=True,
        )

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        path = spec.checkpoint or ""
        if "://" in path:  # Such as a model that the package no longer lists.
            name = f"url-{hashlib.sha256(path.encode()).hexdigest()[:12]}"
            foundation_models.MODELS_METADATA[name] = {foundation_models.MODEL_URL_KEY: path}
            path = name
        if not Path(path).is_absolute():
            path = foundation_models.get_or_download_model(path)
        return TPCalculator(path, **{"enable_uq_if_available": False, **spec.options})

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        # Not ensembles, magnetic models, or the layout for one structure repeated.
        alone = len(calculator.models) == len(calculator.data_builders) == 1
        return alone and not getattr(calculator, "dense_reshape", False)

    def plain_shapes(self) -> int:
        return len(self.calculator.padding_manager.padding_bounds)

    def graph(self, structure: Structure) -> tuple[Any, int]:
        graph = self._builder.extract_from_ase_atoms(structure.atoms())
        return graph, len(graph[constants.BOND_VECTOR])

    def atom_energies(self, graphs: Sequence[Any], nodes: int, edges: int) -> Any:
        batch = self._builder.join_to_batch(graphs)
        sizes = {
            constants.PAD_MAX_N_STRUCTURES: len(graphs) + 1,
            constants.PAD_MAX_N_ATOMS: nodes,
            constants.PAD_MAX_N_NEIGHBORS: edges,
        }
        self._builder.pad_batch(batch, sizes)
        return self._energy_only({k: tf.constant(batch[k]) for k in self.calculator.data_keys})

    def atomic_numbers(self) -> Iterable[int]:
        symbols = self.calculator.element_map
        return [atomic_numbers[s.decode() if isinstance(s, bytes) else s] for s in symbols]

    def weights(self) -> Iterable[Any]:
        owner = self._model
        if signatures := getattr(owner, "signatures", None):  # An export lists them there.
            owner = signatures.get("compute") or signatures["serving_default"]
        return [variable for variable in owner.variables if variable.dtype.is_floating]

    def device(self) -> str:
        return "cuda" if tf.config.list_logical_devices("GPU") else "cpu"
