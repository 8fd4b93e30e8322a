"""Run the DFT that the embedded sets still need, saving each result as it comes.

    GPAW_ENV/bin/python references/compute.py [STAGE ...]

It may be stopped at any time, and several may run at once.
README.md, beside this file, says what the stages are.
"""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import adsorbates  # noqa: E402
import curves  # noqa: E402
import errors  # noqa: E402
import espresso  # noqa: E402
import faster  # noqa: E402
import filelock  # noqa: E402
import jobs  # noqa: E402
import saved  # noqa: E402
import slabs  # noqa: E402

from pytest_cleavage.build.gpaw_recipe import Recipe  # noqa: E402
from pytest_cleavage.core.errors import CleavageError  # noqa: E402

STAGES = {
    "forces": jobs.forces,
    "decohesion": curves.decohesion,
    "reactions": adsorbates.reactions,
    "errors": errors.errors,
    "additions": slabs.additions,
}


def by_gpaw(job):
    atoms = job.atoms.copy()
    atoms.calc = Recipe(kpts=job.kpts, mixer=faster.MIXER, **job.settings)
    forces = atoms.get_forces().round(5) + 0
    return {"energy": round(atoms.get_potential_energy(), 6), "forces": forces.tolist()}


def compute(job):
    start = sum(os.times()[:4])
    try:
        is_second_code = "espresso" in job.settings
        found = {"energy": round(espresso.energy(job), 6)} if is_second_code else by_gpaw(job)
    except CleavageError as error:
        found = {"problem": str(error)}
    return found | {"seconds": round(sum(os.times()[:4]) - start)}


def main(stages):
    faster.install()
    for stage in stages or STAGES:
        for job in STAGES[stage]():
            claim = filelock.FileLock(Path(tempfile.gettempdir(), f"dft-{job.key}"), timeout=0)
            with suppress(filelock.Timeout), claim:
                if job.key not in saved.read():
                    found = compute(job)
                    saved.add(job, found)
                    outcome = found.get("energy", found.get("problem"))
                    print(f"{stage}: {job.name}: {outcome} in {found['seconds']} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
