"""Run the DFT that the embedded sets still need, saving each result as it comes.

    GPAW_ENV/bin/python references/compute.py [STAGE ...]

It may be stopped at any time. README.md, beside this file, says what the stages are.
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import adsorbates  # noqa: E402
import corrections  # noqa: E402
import curves  # noqa: E402
import jobs  # noqa: E402
import saved  # noqa: E402

from pytest_cleavage.build.gpaw_recipe import Recipe  # noqa: E402
from pytest_cleavage.core.errors import CleavageError  # noqa: E402

STAGES = {
    "forces": jobs.forces,
    "decohesion": curves.decohesion,
    "reactions": adsorbates.reactions,
    "corrections": corrections.corrections,
}


def compute(job):
    atoms, start = job.atoms.copy(), time.process_time()
    atoms.calc = Recipe(kpts=job.kpts, **job.settings)
    try:
        forces = atoms.get_forces().round(5) + 0
        found = {"energy": round(atoms.get_potential_energy(), 6), "forces": forces.tolist()}
    except CleavageError as error:
        found = {"problem": str(error)}
    return found | {"seconds": round(time.process_time() - start)}


def main(stages):
    for stage in stages or STAGES:
        for job in STAGES[stage]():
            if job.key not in saved.read():
                found = compute(job)
                saved.add(job, found)
                outcome = found.get("energy", found.get("problem"))
                print(f"{stage}: {job.name}: {outcome} in {found['seconds']} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
