"""Adsorbates on close-packed metals: the embedded set of reactions.

    python references/adsorbates.py                      # writes the saved energies and the table
    python references/adsorbates.py TENSORNET_FOLDER     # makes the geometries again

The slabs are rigid, at WIEN2k's PBE volumes. A model trained with no Hubbard U sets the heights.
"""

import sys

import ase.io
import jobs
import numpy as np
import saved
from ase import Atoms
from ase.build import add_adsorbate, bcc110, fcc111, make_supercell, molecule
from ase.collections import dcdft
from ase.constraints import FixAtoms, FixCartesian
from ase.optimize import BFGS

from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.core.structure import Structure

PATH = jobs.DATA / "adsorbates/frames.extxyz"
FCC, BCC = ("Pt", "Cu", "Pd", "Ag", "Rh", "Au"), ("W", "Mo")
#: Each stands upright, which keeps the site's symmetry, with this bond in Å.
ADSORBATES = {"H": 0, "O": 0, "N": 0, "OH": 0.98, "CO": 1.16}
EQUATIONS = {
    "H": "{bare} + 1/2 H2 -> {covered}",
    "O": "{bare} + 1/2 O2 -> {covered}",
    "N": "{bare} + 1/2 N2 -> {covered}",
    "OH": "{bare} + H2O -> {covered} + 1/2 H2",
    "CO": "{bare} + CO -> {covered}",
}
#: In Å, PBE's bonds.
DIATOMICS = {"H2": 0.750, "N2": 1.103, "O2": 1.220, "CO": 1.136}
LAYERS, VACUUM, K_LENGTH = 3, 13.0, 25
#: At 450 eV, forming NH3 and H2O is 0.06 and 0.04 eV from its value at 900. At 600, within 0.02.
SETTINGS = jobs.FOR_ENERGIES | {
    "mode": {"name": "pw", "ecut": 600},
    "convergence": {"energy": 2e-5, "density": 1e-3, "eigenstates": 1e-4},
    "mixer": {"name": "pulay", "beta": 0.1, "weight": 70},
}
#: For a second run, where the recipe doubted the first one's forces.
TIGHTER = {"convergence": jobs.FOR_ENERGIES["convergence"]}
#: Only s and d electrons in the valence, as is usual for adsorption. It takes a third of the time.
SMALL_SETS = {"Pt": "10", "Pd": "10", "Ag": "11", "Rh": "9", "Cu": "paw", "Au": "paw"}


def bare(metal):
    """A third of a monolayer will cover fcc (111), and half of one bcc (110)."""
    volume = dcdft.data[metal]["wien2k_volume"]
    if metal in BCC:
        return bcc110(metal, (1, 2, LAYERS), (2 * volume) ** (1 / 3), VACUUM / 2, True, True)
    slab = fcc111(metal, (1, 1, LAYERS), (4 * volume) ** (1 / 3), VACUUM / 2, periodic=True)
    larger = make_supercell(slab, [[1, 1, 0], [-1, 2, 0], [0, 0, 1]])
    larger.info = slab.info
    larger.info["adsorbate_info"]["top layer atom index"] = larger.positions[:, 2].argmax()
    return larger


def covered(metal, adsorbate, site, calculator):
    atoms = bare(metal)
    count, rise = len(atoms), [[0, 0, i * ADSORBATES[adsorbate]] for i in range(len(adsorbate))]
    add_adsorbate(atoms, Atoms(adsorbate, rise), 1.9 if site == "ontop" else 1.2, site)
    atoms.positions[:, :2] -= atoms.positions[-1, :2]  # GPAW sees only symmetry about the origin.
    upright = FixCartesian(range(count, len(atoms)), (True, True, False))
    atoms.set_constraint([FixAtoms(range(count)), upright])
    atoms.calc = calculator
    BFGS(atoms, logfile=None, maxstep=0.1).run(fmax=0.02, steps=50)
    return atoms


def structures(calculator):
    for name in (*DIATOMICS, "H2O"):
        gas = molecule(name, cell=[10, 10, 11], pbc=True)
        if name in DIATOMICS:
            gas.set_distance(0, 1, DIATOMICS[name])
        gas.positions[:, 2] += 5.5
        yield name, gas
    for metal in (*BCC, *FCC):
        slab = bare(metal)
        slab.positions[:, :2] -= slab.positions[slab.positions[:, 2].argmax(), :2]
        yield metal, slab
        for adsorbate in ADSORBATES if metal in FCC else ["O"]:
            for site in ("fcc" if metal in FCC else "longbridge", "ontop"):
                yield f"{adsorbate}_{site}_{metal}", covered(metal, adsorbate, site, calculator)


def reactions():
    for atoms in ase.io.read(PATH, ":"):
        name = atoms.info["name"]
        settings = SETTINGS | {
            "setups": {s: n for s, n in SMALL_SETS.items() if s in atoms.symbols}
        }
        mesh = [*jobs.mesh(atoms, K_LENGTH)[:2], 1]
        if len(atoms) <= 3:
            spin = {"magmoms": [1, 1]} if name == "O2" else {}
            mesh, settings = [1, 1, 1], settings | jobs.FOR_INSULATORS | spin
        job = jobs.Job.of(name, atoms, mesh, settings)
        if "problem" in saved.read().get(job.key, {}):
            job = jobs.Job.of(name, atoms, mesh, settings | TIGHTER)
        yield job


def write():
    results, frames, lines = saved.read(), [], ["name,reaction,group,facet"]
    for job in reactions():
        info = {"name": job.name, "ref_energy": results[job.key]["energy"]}
        info |= {"labelled_by": "GPAW 26.7.0, PBE", "set_version": 1}
        frames.append(format_frame(Structure.of(job.atoms), info))
        if "_" in job.name:
            adsorbate, _, metal = job.name.split("_")
            equation = EQUATIONS[adsorbate].format(bare=metal, covered=job.name)
            facet = "110" if metal in BCC else "111"
            lines.append(f"{job.name},{equation},{adsorbate} on {metal},{facet}")
    PATH.write_text("".join(frames), encoding="utf-8")
    PATH.with_name("reactions.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def make_geometries(checkpoint):
    from pytest_cleavage.models.families.matgl import MatGLAdapter
    from pytest_cleavage.models.spec import ModelSpec

    model = MatGLAdapter.load(ModelSpec("guide", "guide", checkpoint=checkpoint), "cpu")
    frames = [
        Atoms(a.numbers, np.round(a.positions, 6), cell=a.cell, pbc=True, info={"name": name})
        for name, a in structures(model)
    ]
    ase.io.write(PATH, frames)


if __name__ == "__main__":
    make_geometries(*sys.argv[1:]) if sys.argv[1:] else write()
