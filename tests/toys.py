"""A cheap potential for any element, which environment variables can break in many ways."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
from ase.calculators.calculator import Calculator
from ase.data import covalent_radii

CUTOFF = 5.0


def bonds_of(atoms):
    """For each pair of atoms and each periodic image: the vector, the bond and its slope."""
    reach = np.ceil(CUTOFF * np.linalg.norm(atoms.cell.reciprocal(), axis=1)).astype(int)
    images = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in reach)), -1).reshape(-1, 3)
    fractional = atoms.get_scaled_positions()
    offsets = (fractional[:, None, None] - fractional[None, :, None] + images) @ atoms.cell.array
    distances = np.linalg.norm(offsets, axis=-1)
    radii = covalent_radii[atoms.numbers]
    lengths = radii[:, None, None] + radii[None, :, None]
    decay = np.exp(1 - distances / lengths) * (distances > 1e-6)
    fade = np.clip(1 - distances / CUTOFF, 0, 1)
    slopes = -decay * (fade**2 / lengths + 2 * fade / CUTOFF)
    return offsets, decay * fade**2, slopes / np.maximum(distances, 1e-6)


def bond_energy(atoms):
    """Local, so extensive and the same in any cell."""
    return -2.5 * np.sqrt(bonds_of(atoms)[1].sum(axis=(1, 2))).sum()


def misbehave(how):
    if how == "raise":
        raise RuntimeError("no good")
    if how == "memory":
        raise RuntimeError("CUDA out of memory")
    if how == "hang":
        subprocess.run(["sleep", "3600"])  # As a wrapped program would.
    if how == "exit":
        os._exit(7)
    if how == "segfault":
        os.kill(os.getpid(), 11)
    return float(how)


class Toy(Calculator):
    implemented_properties = ["energy"]

    def __init__(self, scale=1.0):
        super().__init__()
        self.scale = scale * float(os.environ.get("TOY_SCALE", 1))

    def __copy__(self):
        raise TypeError("a calculator need not be copyable")

    def __deepcopy__(self, memo):
        raise TypeError("a calculator need not be copyable")

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        setting = os.environ.get
        if log := setting("TOY_LOG"):
            with Path(log).open("a") as calls:
                calls.write(f"{atoms.get_chemical_formula()}\n")
        time.sleep(float(setting("TOY_SLEEP", 0)))
        energy = self.scale * bond_energy(atoms)
        energy += float(setting("TOY_SIZE", 0)) * len(atoms) ** 2
        energy += (
            float(setting("TOY_TILT", 0))
            * len(atoms)
            * abs(atoms.cell[0, 0])
            / atoms.cell.lengths()[0]
        )
        energy += float(setting("TOY_NOISE", 0)) * np.random.default_rng().normal()
        if {atoms.get_chemical_formula(), "*"} & set(setting("TOY_ON", "").split(",")):
            energy += misbehave(setting("TOY_FAULT"))
        self.results = {"energy": np.array([energy])}  # As a home-made calculator may leave it.


def make(device, checkpoint=None):
    """A checkpoint is a file with one number, which scales the energy."""
    if log := os.environ.get("TOY_LOADS"):
        visible, threads = os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"]
        with Path(log).open("a") as loads:
            loads.write(f"{device} {visible or '-'} {threads}\n")
    return Toy(float(Path(checkpoint).read_text()) if checkpoint else 1.0)


def bare():
    return Toy()


class Dynamic(Calculator):
    """The same bonds with forces and stress. Its weights are a strength for each element."""

    implemented_properties = ["energy", "forces", "stress"]

    def __init__(self, strengths=None):
        super().__init__()
        self.strengths = np.ones(119) if strengths is None else strengths

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        offsets, bonds, slopes = bonds_of(atoms)
        strengths = -2.5 * self.strengths[atoms.numbers]
        roots = np.sqrt(bonds.sum(axis=(1, 2)))
        pulls = (strengths / np.maximum(2 * roots, 1e-9))[:, None, None] * slopes
        pulls = pulls[..., None] * offsets
        virial = np.einsum("ijka,ijkb->ab", pulls, offsets)
        self.results = {
            "energy": strengths @ roots - 3.0 * len(atoms),
            "forces": pulls.sum(axis=(0, 2)) - pulls.sum(axis=(1, 2)),
            "stress": virial.flat[[0, 4, 8, 5, 2, 1]] / atoms.get_volume(),
        }
        # A bug in its code, such as "forces *= 2".
        exec(os.environ.get("TOY_BUG", ""), {"atoms": atoms, "np": np}, self.results)


def dynamic(checkpoint=None):
    return Dynamic(np.loadtxt(checkpoint) if checkpoint else None)
