"""A job in Quantum ESPRESSO, with SSSP's efficiency set. QE_PREFIX is the environment of both."""

import os
import re
import tempfile
from pathlib import Path

from ase.calculators.espresso import Espresso, EspressoProfile
from ase.units import Ry

from pytest_cleavage.build.gpaw_recipe import FIRST_MOMENTS

#: What a job's settings hold if it is for this code. The cutoffs are in Ry.
MARK = {"espresso": {"ecutwfc": 50, "ecutrho": 400}}


def energy(job):
    prefix, atoms = Path(os.environ["QE_PREFIX"]), job.atoms.copy()
    folder = prefix / "share/sssp/efficiency"
    potentials = {re.match("[a-zA-Z]+", p.name)[0].title(): p.name for p in folder.iterdir()}
    atoms.set_initial_magnetic_moments([FIRST_MOMENTS.get(s, 0) for s in atoms.symbols])
    smearing = job.settings["occupations"]
    settings = job.settings["espresso"] | {
        "occupations": "smearing",
        "smearing": smearing["name"],
        "degauss": smearing["width"] / Ry,
        "conv_thr": 1e-6,
        "mixing_mode": "local-TF",
        "disk_io": "none",
    }
    with tempfile.TemporaryDirectory() as scratch:
        atoms.calc = Espresso(
            profile=EspressoProfile(str(prefix / "bin/pw.x"), folder),
            directory=scratch,
            pseudopotentials=potentials,
            input_data=settings,
            kpts=job.kpts,
        )
        return atoms.get_potential_energy()
