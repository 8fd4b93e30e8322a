"""One DFT calculation, and those that give the rattled crystals their forces."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
import spglib
from ase import Atoms

from pytest_cleavage.build.gpaw_recipe import setups_of

DATA = Path(__file__).parents[1] / "pytest_cleavage/data"
#: Every setting that changes a result is spelled out here, so that it is part of a job's key.
FOR_FORCES = {
    "mode": {"name": "pw", "ecut": 600},
    "occupations": {"name": "marzari-vanderbilt", "width": 0.2},
    "convergence": {"energy": 2e-5, "density": 1e-4, "eigenstates": 1e-5},
}
FOR_ENERGIES = {
    "mode": {"name": "pw", "ecut": 450},
    "occupations": {"name": "marzari-vanderbilt", "width": 0.2},
    "convergence": {"energy": 2e-5, "density": 2e-4, "eigenstates": 1e-4},
}
FOR_INSULATORS = {"occupations": {"name": "fermi-dirac", "width": 0.05}}
NOBLE_GASES = {"He", "Ne", "Ar", "Kr", "Xe", "Rn"}


class Job(NamedTuple):
    name: str
    atoms: Atoms
    kpts: list[int]
    settings: dict

    @classmethod
    def of(cls, name, atoms, kpts, settings):
        atoms = Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=True)
        setups = setups_of(atoms)
        return cls(name, atoms, kpts, ({"setups": setups} if setups else {}) | settings)

    @property
    def key(self):
        geometry = np.vstack([self.atoms.cell, self.atoms.positions]).round(6) + 0
        parts = [self.atoms.numbers.tolist(), geometry.tolist(), self.kpts, self.settings]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def mesh(atoms, length):
    return np.ceil(length * atoms.cell.reciprocal().lengths() - 1e-9).astype(int).tolist()


def symmetric_mesh(bulk, kpts):
    """A few more points along the normal can restore the symmetry, and so save most of the time."""
    *in_plane, least = kpts
    cell = bulk.cell[:], bulk.get_scaled_positions(), bulk.numbers
    meshes = [[*in_plane, count] for count in range(least, 2 * least + 1)]
    return min(meshes, key=lambda mesh: len(set(spglib.get_ir_reciprocal_mesh(mesh, cell)[0])))


def forces():
    """The rattled crystals of one element for which GPAW has a PAW set."""
    for atoms in ase.io.read(DATA / "rattled.extxyz", ":"):
        name, elements = atoms.info["name"], set(atoms.symbols)
        if elements <= NOBLE_GASES:
            yield Job.of(name, atoms, mesh(atoms, 12), FOR_FORCES | FOR_INSULATORS)
        elif name.endswith("(rattled)"):
            yield Job.of(name, atoms, mesh(atoms, 27), FOR_FORCES)
