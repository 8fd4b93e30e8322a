"""Add to `wide` each material of additions.extxyz whose DFT is finished.

python references/grow.py
"""

import itertools
import re

import numpy as np
import saved
import slabs

from pytest_cleavage.build.surface import Calculation, Surface
from pytest_cleavage.core.structure import Structure

#: Their forces need a higher cutoff than these jobs have.
HARD = {"O", "F"}
#: In eV/Å. Forces with a larger mean are left out.
MOST_MEAN_FORCE = 0.01


def frames(surface):
    jobs = list(surface.ladder())[-1]
    of_slab, of_bulk = (saved.read()[job.key] for job in jobs)
    slab, bulk = (Calculation(Structure.of(job.atoms), tuple(job.kpts)) for job in jobs)
    info = surface.slab.info
    labels = Surface(surface.material, tuple(info["miller"]), info["term"], slab, bulk).labels
    labels["ref_cleavage_energy"] = round(surface.energy(jobs) / 1000, 7)
    forces = np.array(of_slab["forces"])
    is_sound = np.linalg.norm(forces.mean(axis=0)) <= MOST_MEAN_FORCE
    vectors = {"ref_forces": forces} if is_sound and not HARD & slab.structure.elements else {}
    text = slab.frame(vectors, **labels, dft_energy=of_slab["energy"])
    return text + bulk.frame(dft_energy=of_bulk["energy"])


def finished():
    """A material with some of its surfaces could have a false lowest one."""
    for _, group in itertools.groupby(slabs.surfaces(slabs.ADDITIONS), lambda s: s.material):
        surfaces = list(group)
        if all(np.isfinite(s.energy(jobs)) for s in surfaces for jobs in s.ladder()):
            yield from surfaces


def main():
    known = {surface.id for surface in slabs.surfaces()}
    new = [surface for surface in finished() if surface.id not in known]
    if new:
        text = slabs.WIDE.read_text(encoding="utf-8")
        text = re.sub(r"(?<=set_version=)\d+", lambda old: str(int(old[0]) + 1), text)
        slabs.WIDE.write_text(text + "".join(map(frames, new)), encoding="utf-8")
    print(f"Added {len(new)} slabs of {len({surface.material for surface in new})} materials.")


if __name__ == "__main__":
    main()
