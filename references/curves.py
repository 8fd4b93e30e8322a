"""The decohesion curves of `planes.extxyz`, whose slabs are as `build --decohesion` cuts them.

python references/curves.py     # writes the saved curves into that file
"""

import ase.io
import jobs
import saved

from pytest_cleavage.build.surface import Calculation, Surface
from pytest_cleavage.core.structure import Structure

PATH = jobs.DATA / "planes.extxyz"
#: In Å, for the mesh across the plane, where it is not 16. That in the plane is each slab's `kpts`.
K_LENGTHS = {"Al": 40, "Cu": 27, "Li": 27, "PtTe2": 27, "Si": 27, "GaAs": 27}
METALS = {"Al", "Cu", "Li", "PtTe2"}
#: At 450 eV their curves are rough by 3 meV/Å², as the grid changes with the cell.
AT_600_EV = {"LiF", "MgO"}


def surfaces():
    frames = ase.io.read(PATH, ":")
    for slab, bulk in zip(frames[::2], frames[1::2], strict=True):
        name, miller, term = (slab.info[key] for key in ("mpid", "miller", "term"))
        pair = (Calculation(Structure.of(a), tuple(a.info["kpts"].tolist())) for a in (slab, bulk))
        yield Surface(name, tuple(miller), term, *pair).with_curve(K_LENGTHS.get(name, 16))


def jobs_of(surface):
    """By the calculation's key."""
    settings = jobs.FOR_ENERGIES | ({} if surface.material in METALS else jobs.FOR_INSULATORS)
    if surface.material in AT_600_EV:
        settings = settings | {"mode": jobs.FOR_FORCES["mode"]}
    return {
        each.key: jobs.Job.of(
            f"{surface.id} at {opening:g} Å", each.atoms(), [*each.kpts], settings
        )
        for opening, each in surface.curve.items()
    }


def decohesion():
    for surface in surfaces():
        yield from jobs_of(surface).values()


def write(path, chosen):
    """The last opening gives the cleavage energy."""
    results, frames = saved.read(), []
    for surface in chosen:
        energies = {key: results[job.key]["energy"] for key, job in jobs_of(surface).items()}
        curve = surface.curve_labels(energies)
        half = round(float(curve["ref_decohesion"].split()[-1]) / 2, 7)
        labels = surface.labels | {"ref_cleavage_energy": half, **curve, "set_version": 1}
        frames += [surface.slab.frame(**labels), surface.bulk.frame()]
    path.write_text("".join(frames), encoding="utf-8")


if __name__ == "__main__":
    write(PATH, list(surfaces()))
