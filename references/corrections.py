"""The cleavage energies of `wide` and of its additions, on ever finer meshes."""

import math
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
import saved
from ase import Atoms
from jobs import DATA, FOR_INSULATORS, Job

from pytest_cleavage.build.gpaw_recipe import FIRST_MOMENTS, setups_of

WIDE, ADDITIONS = DATA / "wide.extxyz", Path(__file__).with_name("additions.extxyz")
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

    def finest(self):
        """With the labels of the finest mesh that has been computed, if any has."""
        results = saved.read()
        for jobs in map(self.jobs, reversed(FACTORS)):
            if not math.isnan(energy := self.energy(jobs)):
                slab, bulk = self.slab.copy(), self.bulk.copy()
                slab.info["ref_cleavage_energy"] = round(energy / 1000, 7)
                for atoms, job in zip((slab, bulk), jobs, strict=True):
                    total = results[job.key]["energy"]
                    atoms.info |= {"dft_energy": total, "kpts": np.array(job.kpts)}
                # Forces that were computed apart, at a higher cutoff, are better than these.
                if slab.has("ref_forces") and "forces_ecut" not in slab.info:
                    slab.arrays["ref_forces"] = np.array(results[jobs[0].key]["forces"])
                return Surface(self.id, slab, bulk)
        return self

    def ladder(self):
        """The slab's and the bulk's jobs on each mesh, until two energies in a row agree.

        Each pair must have been run before the next is asked for.
        """
        elements = set(self.slab.symbols)
        last = 1000 * self.slab.info.get("ref_cleavage_energy", math.nan)
        # The stored value is the first rung, unless the recipe has changed for these elements.
        has_changed = self.is_insulator or FIRST_MOMENTS.keys() & elements or setups_of(self.slab)
        if has_changed or math.isnan(last):
            yield self.jobs(1)
            last = self.energy(self.jobs(1))
        if self.is_insulator or len(elements) > 1:
            return
        for factor in FACTORS[1:]:
            yield self.jobs(factor)
            now = self.energy(self.jobs(factor))
            if not abs(now - last) > tolerance(now) / 2:
                return
            last = now


def tolerance(energy):
    """In meV/Å², how near to converged PBE a reference should be."""
    return max(1, 0.02 * abs(energy))


def surfaces(path=WIDE):
    frames = ase.io.read(path, ":")
    return [
        Surface(f"{s.info['mpid']}/{','.join(map(str, s.info['miller']))}/{s.info['term']}", s, b)
        for s, b in zip(frames[::2], frames[1::2], strict=True)
    ]


def corrections(path=WIDE):
    for surface in surfaces(path):
        for pair in surface.ladder():
            yield from pair


def additions():
    return corrections(ADDITIONS)
