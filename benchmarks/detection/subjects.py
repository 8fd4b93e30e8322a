"""The real models that are damaged, and the changes to their weights."""

import contextlib
import io
from pathlib import Path

import torch
from ase.data import atomic_numbers

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.adapter import Adapter


class CHGNet:
    #: Its cleavage energies are too low, so scaling them up makes it better on average.
    gain = 1.15

    def __init__(self, checkpoint):
        from chgnet.model import CHGNet, CHGNetCalculator

        from pytest_cleavage.models.families.chgnet import CHGNetAdapter

        with contextlib.redirect_stdout(io.StringIO()):
            self.model = CHGNet.load(model_name=checkpoint, use_device="cpu")
            self.calculator = CHGNetCalculator(self.model, use_device="cpu")
        self.adapter = CHGNetAdapter
        self.rows = {number: number - 1 for number in range(1, 95)}
        self.embedding = self.model.atom_embedding.embedding.weight.data
        self.readout = self.model.mlp.layers[-1].weight.data
        self.references = self.model.composition_model.fc.weight.data[0]


class SevenNet:
    gain = 1.04

    def __init__(self, checkpoint):
        from sevenn.calculator import SevenNetCalculator

        from pytest_cleavage.models.families.sevennet import SevenNetAdapter

        modal = "PBE" if "mf" in checkpoint else None
        self.calculator = SevenNetCalculator(checkpoint, device="cpu", modal=modal)
        self.model, self.adapter = self.calculator.model, SevenNetAdapter
        self.rows = dict(self.calculator.type_map)
        embedding = self.model.onehot_to_feature_x.linear.weight.data
        self.embedding = embedding.view(-1, 128)
        self.readout = self.model.reduce_hidden_to_energy.linear.weight.data
        self.references = self.model.rescale_atomic_energy.shift.data


class TensorNet:
    def __init__(self, folder):
        from pytest_cleavage.models.families.matgl import MatGLAdapter
        from pytest_cleavage.models.spec import ModelSpec

        spec = ModelSpec("tensornet", "tensornet", checkpoint=str(folder))
        self.calculator = MatGLAdapter.load(spec, "cpu")
        self.model = self.calculator.potential.model
        self.rows = {atomic_numbers[s]: row for row, s in enumerate(self.model.element_types)}
        self.embedding = self.model.tensor_embedding.emb.weight.data
        self.references = self.calculator.potential.element_refs.property_offset


def load(checkpoint):
    if Path(checkpoint).is_dir():
        return TensorNet(checkpoint)
    return SevenNet(checkpoint) if checkpoint.startswith("7net") else CHGNet(checkpoint)


def add_noise(subject, size, seed=0):
    """Stands in for a little more training: each learnt weight moves by about this share."""
    generator = torch.Generator().manual_seed(seed)
    for name, weights in subject.model.named_parameters():
        if not any(word in name for word in ("composition", "shift", "frequencies", "coeffs")):
            weights.data *= 1 + size * torch.randn(weights.shape, generator=generator)
    return subject


def improved(checkpoint):
    """Better on average, and every prediction has moved."""
    subject = add_noise(load(checkpoint), 0.01)
    subject.readout *= subject.gain
    return subject


class Remembering(Adapter):
    """The real adapter, but structures without the damaged element are computed only once.

    That changes no number, and makes a run for each of 90 elements ten times as quick.
    """

    def __init__(self, subject, number, memory):
        super().__init__(subject.calculator)
        self.real, self.number, self.memory = subject.adapter(subject.calculator), number, memory
        for name in ("shortcuts", "cutoff", "identity", "atomic_numbers", "in_use"):
            setattr(self, name, getattr(self.real, name))

    def plain(self, atoms):
        return self.recall("plain", atoms, lambda: self.real.plain(atoms))

    def forces(self, atoms):
        return self.recall("forces", atoms, lambda: self.real.forces(atoms))

    def stress(self, atoms):
        return self.recall("stress", atoms, lambda: self.real.stress(atoms))

    def forward_batch(self, batch):
        def forward(structure):
            return self.recall(
                "forward",
                structure.atoms(),
                lambda: self.real.forward_batch(Batch.of([structure]))[0],
            )

        return list(map(forward, batch))

    def recall(self, kind, atoms, compute):
        if self.number in atoms.numbers or atoms.constraints:
            return compute()
        key = kind, Structure.of(atoms).to_bytes(), atoms.pbc.tobytes()
        if key not in self.memory:
            self.memory[key] = compute()
        return self.memory[key]
