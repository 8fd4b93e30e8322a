"""The error of the references, on a random twentieth: with tighter settings, and a second code.

python references/errors.py     # prints the table
"""

import hashlib
import math

import espresso
import slabs
from jobs import FOR_ENERGIES

TIGHTER = FOR_ENERGIES | {"mode": {"name": "pw", "ecut": 600}}


def twentieth():
    """Of `wide` without its additions."""
    added = {surface.id for surface in slabs.surfaces(slabs.ADDITIONS)}
    found = [surface for surface in slabs.surfaces() if surface.id not in added]
    found.sort(key=lambda surface: hashlib.sha256(surface.id.encode()).digest())
    return found[: math.ceil(len(found) / 20)]


def pairs(surface):
    return surface.jobs(1.5, TIGHTER), surface.jobs(1, FOR_ENERGIES | espresso.MARK)


def errors():
    for surface in twentieth():
        for pair in pairs(surface):
            yield from pair


if __name__ == "__main__":
    print(
        "| meV/Å² | Reference | Tighter, less it | Quantum ESPRESSO, less it |\n|---|--:|--:|--:|"
    )
    for surface in twentieth():
        ours = 1000 * surface.slab.info["ref_cleavage_energy"]
        apart = " | ".join(f"{surface.energy(pair) - ours:+.1f}" for pair in pairs(surface))
        print(f"| {surface.id} | {ours:.1f} | {apart} |")
