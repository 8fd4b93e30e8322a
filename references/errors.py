"""The error of the references, on a random twentieth: with tighter settings, and a second code.

python references/errors.py     # prints the table
"""

import hashlib
import math

import corrections
import espresso
from jobs import symmetric_mesh

TIGHTER = corrections.FOR_ENERGIES | {"mode": {"name": "pw", "ecut": 600}}


def twentieth(path):
    found = corrections.surfaces(path)
    found.sort(key=lambda surface: hashlib.sha256(surface.id.encode()).digest())
    return [surface.finest() for surface in found[: math.ceil(len(found) / 20)]]


def pairs(surface):
    slab, bulk = surface.jobs(1.5, TIGHTER)
    least = *bulk.kpts[:2], math.ceil(0.9 * bulk.kpts[2])
    bulk = bulk._replace(kpts=symmetric_mesh(bulk.atoms, least))
    return (slab, bulk), surface.jobs(1, corrections.FOR_ENERGIES | espresso.MARK)


def errors(path=corrections.WIDE):
    for surface in twentieth(path):
        for pair in pairs(surface):
            yield from pair


if __name__ == "__main__":
    print(
        "| meV/Å² | Reference | Tighter, less it | Quantum ESPRESSO, less it |\n|---|--:|--:|--:|"
    )
    for surface in twentieth(corrections.WIDE):
        ours = 1000 * surface.slab.info["ref_cleavage_energy"]
        apart = " | ".join(f"{surface.energy(pair) - ours:+.1f}" for pair in pairs(surface))
        print(f"| {surface.id} | {ours:.1f} | {apart} |")
