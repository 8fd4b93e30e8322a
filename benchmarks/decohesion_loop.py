"""The decohesion loop that one would write. It uses nothing of pytest-cleavage.

    python benchmarks/decohesion_loop.py FAMILY CHECKPOINT DATA.extxyz OUT.json

Each bulk's first two vectors must be its slab's, though they may be turned.
"""

import sys

import numpy as np
import plain_loop

OPENINGS = [*np.arange(-3, 61) / 10, 6.5, 7, 8, 10]


def with_normal(atoms):
    normal = np.cross(*atoms.cell[:2])
    return np.array([*atoms.cell[:2], normal / np.linalg.norm(normal)])


def loop(frames, calculator):
    energy, found = plain_loop.through(calculator), {}
    for slab, bulk in zip(frames[::2], frames[1::2], strict=True):
        area, energies = np.linalg.norm(np.cross(*slab.cell[:2])), {}
        span = len(slab) / len(bulk) * bulk.cell[2] @ np.linalg.inv(with_normal(bulk))
        span[:2] -= np.rint(span[:2])
        for opening in OPENINGS:
            opened = slab.copy()
            opened.cell[2] = (span + [0, 0, np.sign(span[2]) * opening]) @ with_normal(slab)
            energies[opening] = 1000 * energy(opened) / area
        name = plain_loop.name_of(slab)
        found |= {f"{name}/{x:+06.2f}": energies[x] - energies[0] for x in OPENINGS}
        found[f"{name}/cleaved"] = 2 * plain_loop.cleavage_energy(slab, bulk, energy)
    return found


if __name__ == "__main__":
    plain_loop.main(*sys.argv[1:], run=loop)
