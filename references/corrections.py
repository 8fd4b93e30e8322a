"""The cleavage energies of the embedded sets, computed again on ever finer meshes."""

import itertools
import math
from typing import NamedTuple

import ase.io
import numpy as np
import saved
from ase import Atoms
from jobs import DATA, FOR_INSULATORS, Job

from pytest_cleavage.build.gpaw_recipe import FIRST_MOMENTS, setups_of

FOR_ENERGIES = {
    "mode": {"name": "pw", "ecut": 450},
    "occupations": {"name": "marzari-vanderbilt", "width": 0.2},
    "convergence": {"energy": 2e-5, "density": 2e-4, "eigenstates": 1e-4},
}
#: The meshes of a metal, as multiples of the one in `wide`.
FACTORS = (1, 1.5, 2, 2.5, 3)
#: Those that `wide` gave a coarse mesh are insulators, and so are these.
ALSO_INSULATORS = {"Si", "C"}


class Surface(NamedTuple):
    id: str
    slab: Atoms
    bulk: Atoms

    @property
    def is_insulator(self):
        length = self.slab.info["kpts"][0] / self.slab.cell.reciprocal().lengths()[0]
        return length < 26.9 or self.slab.info["mpid"] in ALSO_INSULATORS

    @property
    def cost(self):
        """Roughly in proportion to the time, but for symmetry."""
        electrons = np.minimum(self.slab.numbers, 16).sum()
        spins = 2 if FIRST_MOMENTS.keys() & set(self.slab.symbols) else 1
        meshes = 1 if self.is_insulator else 3
        return meshes * spins * self.slab.info["kpts"].prod() * self.slab.cell.volume * electrons

    def jobs(self, factor, settings=FOR_ENERGIES):
        settings = settings | (FOR_INSULATORS if self.is_insulator else {})
        of_slab, of_bulk = (
            [math.ceil(factor * count) for count in each.info["kpts"]]
            for each in (self.slab, self.bulk)
        )
        return (
            Job.of(self.id, self.slab, [*of_slab[:2], 1], settings),
            Job.of(f"{self.id} (bulk)", self.bulk, of_bulk, settings),
        )

    def energy(self, jobs):
        """In meV/Å², or NaN if a result is missing."""
        slab, bulk = (saved.read().get(job.key, {}).get("energy", math.nan) for job in jobs)
        area = np.linalg.norm(np.cross(*self.slab.cell[:2]))
        return 500 * (slab - len(self.slab) / len(self.bulk) * bulk) / area

    def ladder(self):
        """The slab's and the bulk's jobs on each mesh, until two energies in a row agree.

        Each pair must have been run before the next is asked for.
        """
        if self.is_insulator:
            yield self.jobs(1)
            return
        needs_spin = FIRST_MOMENTS.keys() & set(self.slab.symbols)
        # The stored value is the first rung, unless the recipe has changed for these elements.
        is_current = not (needs_spin or setups_of(self.slab))
        last = 1000 * self.slab.info["ref_cleavage_energy"] if is_current else math.inf
        for factor in FACTORS[is_current:]:
            yield self.jobs(factor)
            now = self.energy(self.jobs(factor))
            if not abs(now - last) > tolerance(now) / 2:
                return
            last = now


def tolerance(energy):
    """In meV/Å², how near to converged PBE a reference should be."""
    return max(1, 0.02 * abs(energy))


def surfaces():
    """Those of `wide`, which holds `core`. The cheapest materials come first."""
    frames = ase.io.read(DATA / "wide.extxyz", ":")
    found = [
        Surface(f"{s.info['mpid']}/{','.join(map(str, s.info['miller']))}/{s.info['term']}", s, b)
        for s, b in zip(frames[::2], frames[1::2], strict=True)
    ]
    materials = [list(own) for _, own in itertools.groupby(found, lambda s: s.slab.info["mpid"])]
    materials.sort(key=lambda own: np.mean([surface.cost for surface in own]))
    return list(itertools.chain(*materials))


def corrections():
    for surface in surfaces():
        for pair in surface.ladder():
            yield from pair
