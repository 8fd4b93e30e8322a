"""A pair potential that keeps the whole of ASE's contract, and bugs to plant in it."""

import os

import numpy as np
from ase.calculators.calculator import Calculator
from ase.data import covalent_radii

CUTOFF = 4.5


class Pairs(Calculator):
    """A bug is Python code, which runs `before` or `after` the calculation."""

    implemented_properties = ["energy", "free_energy", "energies", "forces", "stress"]

    def __init__(self, before="", after="", cutoff=CUTOFF, wall=1.0):
        super().__init__()
        self.before, self.after, self.cutoff, self.wall = before, after, cutoff, wall

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        names = {"self": self, "given": atoms, "atoms": atoms.copy(), "np": np, "os": os}
        exec(self.before, names)
        self.results = self.compute(names["atoms"])
        exec(self.after, names, self.results)

    def compute(self, atoms):
        cell = atoms.cell.complete()
        reach = np.ceil(self.cutoff * np.linalg.norm(cell.reciprocal(), axis=1)) * atoms.pbc
        images = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in reach)), -1).reshape(-1, 3)
        sites = atoms.get_scaled_positions()
        vectors = (sites[None, :, None] - sites[:, None, None] + images) @ cell.array
        lengths = np.linalg.norm(vectors, axis=-1)
        first, second, _ = near = np.nonzero((lengths > 1e-6) & (lengths < self.cutoff))
        vectors, lengths, radii = vectors[near], lengths[near], covalent_radii[atoms.numbers]
        usual, fade = radii[first] + radii[second], (1 - lengths / CUTOFF).clip(0)
        decay = np.exp(3 * (1 - lengths / usual))
        bonds = self.wall * decay**2 - 2 * decay
        slopes = -6 / usual * (self.wall * decay**2 - decay) * fade**2 - 2 * bonds * fade / CUTOFF
        pulls = (slopes / lengths)[:, None] * vectors
        energies = np.bincount(first, bonds * fade**2, len(atoms)) - 3.0
        forces = np.array([np.bincount(first, 2 * each, len(atoms)) for each in pulls.T]).T
        return {
            "energy": energies.sum(),
            "free_energy": energies.sum(),
            "energies": energies,
            "forces": forces.astype(float),
            "stress": (pulls.T @ vectors).flat[[0, 4, 8, 5, 2, 1]] / cell.volume,
        }


def make():
    return Pairs(os.environ.get("BEFORE", ""), os.environ.get("AFTER", ""))
