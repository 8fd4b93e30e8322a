"""The slabs of `wide` and of its additions, and the jobs that give their cleavage energies."""

import itertools
import math
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
import saved
from ase import Atoms
from jobs import DATA, FOR_ENERGIES, FOR_INSULATORS, Job, symmetric_mesh

WIDE, ADDITIONS = DATA / "wide.extxyz", Path(__file__).with_name("additions.extxyz")
#: The meshes of a metallic element, as multiples of the first.
FACTORS = (1, 1.5, 2, 2.5, 3)
#: Those that `wide` gave a coarse mesh are insulators, and so are these.
ALSO_INSULATORS = {"Si", "C"}


class Surface(NamedTuple):
    id: str
    slab: Atoms
    bulk: Atoms

    @property
    def material(self):
        return self.slab.info["mpid"]

    @property
    def is_insulator(self):
        length = self.slab.info["kpts"][0] / self.slab.cell.reciprocal().lengths()[0]
        return length < 26.9 or self.material in ALSO_INSULATORS

    def jobs(self, factor, settings=FOR_ENERGIES):
        settings = settings | (FOR_INSULATORS if self.is_insulator else {})
        of_slab, of_bulk = (
            [math.ceil(factor * count) for count in each.info["kpts"]]
            for each in (self.slab, self.bulk)
        )
        if factor > 1:
            of_bulk = symmetric_mesh(self.bulk, [*of_bulk[:2], math.ceil(0.9 * of_bulk[2])])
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
        """The slab's and the bulk's jobs. A metallic element's go on until two meshes agree.

        Each pair must have been run before the next is asked for.
        """
        yield self.jobs(1)
        if self.is_insulator or len(set(self.slab.symbols)) > 1:
            return
        for coarser, finer in itertools.pairwise(map(self.jobs, FACTORS)):
            yield finer
            now = self.energy(finer)
            if not abs(now - self.energy(coarser)) > tolerance(now) / 2:
                return


def tolerance(energy):
    """In meV/Å², how near to converged PBE a reference should be."""
    return max(1, 0.02 * abs(energy))


def surfaces(path=WIDE):
    frames = ase.io.read(path, ":")
    return [
        Surface(f"{s.info['mpid']}/{','.join(map(str, s.info['miller']))}/{s.info['term']}", s, b)
        for s, b in zip(frames[::2], frames[1::2], strict=True)
    ]


def additions():
    for surface in surfaces(ADDITIONS):
        for pair in surface.ladder():
            yield from pair
