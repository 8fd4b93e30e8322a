"""Real fine-tunes of CHGNet, by its own trainer. Both training sets are model-labelled, by Nequix.

`slabs` has 54 crystals that `wide` lacks, each as a bulk and two slabs. `cu-o-bulks` has 72 rattled
and strained cells of Cu, Cu2O and CuO.
"""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
import subjects
import torch
from pymatgen.io.ase import AseAtomsAdaptor


class Recipe(NamedTuple):
    data: str
    rate: float
    epochs: int
    #: The reference energies are "refit" by least squares, "kept", or "lost" but for the set's.
    references: str
    seed: int = 0

    def __str__(self):
        return " ".join(map(str, self))


SEEDS = [Recipe("slabs", 1e-3, 3, "refit", seed) for seed in range(6)]
TOO_TIMID = Recipe("slabs", 2e-4, 3, "refit")
SOUND = [
    *SEEDS,
    TOO_TIMID,
    Recipe("slabs", 1e-6, 1, "kept"),
    Recipe("cu-o-bulks", 1e-6, 1, "kept"),
    Recipe("cu-o-bulks", 1e-3, 3, "refit"),
    Recipe("cu-o-bulks", 1e-4, 2, "refit"),
    Recipe("cu-o-bulks", 1e-3, 3, "kept"),
]
#: The first loses its reference energies. At the rate of the others, the model forgets.
BROKEN = [
    Recipe("cu-o-bulks", 1e-3, 3, "lost"),
    Recipe("cu-o-bulks", 1e-2, 3, "refit"),
    Recipe("cu-o-bulks", 1e-2, 8, "kept"),
]


def train(recipe):
    """The calculator of the last epoch."""
    from chgnet.data.dataset import StructureData, get_loader
    from chgnet.trainer import Trainer

    subject = subjects.load("0.3.0")
    frames = ase.io.read(Path(__file__).with_name("data") / f"{recipe.data}.extxyz", ":")
    structures = [AseAtomsAdaptor.get_structure(atoms) for atoms in frames]
    energies = np.array([atoms.get_potential_energy() / len(atoms) for atoms in frames])
    if recipe.references == "refit":
        shares = [np.bincount(a.numbers - 1, minlength=94) / len(a) for a in frames]
        own = [subject.calculator.get_potential_energy(atoms) / len(atoms) for atoms in frames]
        subject.references += torch.tensor(np.linalg.lstsq(shares, energies - own)[0]).float()
    elif recipe.references == "lost":
        subject.model.composition_model.fit(structures, energies)
    torch.manual_seed(recipe.seed)
    with contextlib.redirect_stdout(io.StringIO()), tempfile.TemporaryDirectory() as folder:
        forces = [atoms.get_forces() for atoms in frames]
        data = StructureData(structures, energies.tolist(), forces, shuffle=False)
        options = {"optimizer": "Adam", "scheduler": "CosLR", "criterion": "MSE"}
        trainer = Trainer(
            subject.model,
            targets="ef",
            epochs=recipe.epochs,
            learning_rate=recipe.rate,
            use_device="cpu",
            **options,
        )
        few = torch.utils.data.Subset(data, range(2))
        trainer.train(get_loader(data, batch_size=8), get_loader(few), save_dir=folder)
    return subject.calculator
