"""The molecular dynamics that one would write, slab by slab. It uses nothing of pytest-cleavage.

    python benchmarks/dynamics_loop.py FAMILY CHECKPOINT DATA.extxyz OUT.json

The frames are slabs with an `id` and a temperature, `kelvin`.
"""

import sys

import numpy as np
import plain_loop
from ase import units
from ase.md.verlet import VelocityVerlet


def energy_range(atoms, calculator):
    """In meV an atom. The heated steps that follow are run too, for their time."""
    atoms.set_masses(np.maximum(atoms.get_masses(), 12))
    atoms.calc, random, totals = calculator, np.random.default_rng(0), []

    def draw(kelvin):
        spread = np.sqrt(atoms.get_masses()[:, None] * units.kB * kelvin)
        atoms.set_momenta(random.standard_normal((len(atoms), 3)) * spread)

    draw(2 * atoms.info["kelvin"])
    integrator = VelocityVerlet(atoms, 2 * units.fs)
    for _ in integrator.irun(150):
        totals.append(atoms.get_total_energy())
    for _ in range(6):
        draw(atoms.info["kelvin"])
        integrator.run(25)
    return float(1000 * np.ptp(totals) / len(atoms))


def loop(frames, calculator):
    return {atoms.info["id"]: energy_range(atoms.copy(), calculator) for atoms in frames}


if __name__ == "__main__":
    plain_loop.main(*sys.argv[1:], run=loop, warm_up=0)
