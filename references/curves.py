"""The decohesion curves: ten planes of `wide`, each at the openings of `separation.LABELLED`."""

import math

import corrections
import jobs

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import separation, stacking

#: Each plane, and its mesh as a multiple of the one in `wide`, from the corrections' ladder.
PLANES = {
    "NaCl/1,0,0/0": 1,
    "MgO/1,0,0/0": 1,
    "Si/1,1,1/0": 1,
    "LiF/1,0,0/0": 1,
    "GaAs/1,1,0/0": 1,
    "SiC/1,1,0/0": 1,
    "Be/0,0,1/0": 2,
    "Al/1,1,1/0": 1.5,
    "PtTe2/0,0,1/0": 1,
    "Cu/1,1,1/0": 1.5,
}
#: From this opening, in Å, no band disperses across the gap.
_APART = 4


def curves():
    """Each plane's surface, and its job at each opening."""
    surfaces = {surface.id: surface for surface in corrections.surfaces()}
    for name, factor in PLANES.items():
        surface = surfaces[name]
        slab = Structure.of(surface.slab)
        crystal = stacking.closed(slab, geometry.surface(slab), Structure.of(surface.bulk))
        like = surface.jobs(factor)[0]
        across = math.ceil(factor * (16 if surface.is_insulator else 27) / crystal.cell[2, 2])
        points = {
            opening: jobs.Job.of(
                f"{name} at {opening:g} Å",
                separation.opened(crystal, opening).atoms(),
                [*like.kpts[:2], across if opening < _APART else 1],
                like.settings,
            )
            for opening in separation.LABELLED
        }
        yield surface, points


def decohesion():
    for _, points in curves():
        yield from points.values()
