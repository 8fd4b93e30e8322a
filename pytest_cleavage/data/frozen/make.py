"""Make the frozen files: `python -m pytest_cleavage.data.frozen.make`.

A change to them changes the data's digest, and so needs new baselines.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ase import Atoms, build

from pytest_cleavage.core import files
from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.frozen import FOLDER, OUT_OF_SIGHT, interfaces
from pytest_cleavage.data.hubbard import U_METALS

CONTROLS = ("Pd", "Al", "Cu")
ADHESION_METALS = ("Fe", "Ni", "Pd", "Al")
LAYERS = 4

_BCC = ("V", "Cr", "Fe", "Mo", "W")
#: Wide enough to put the adsorbate's own images over 7 Å away.
_SIZE = (3, 3, 3)


def approach() -> Iterator[str]:
    for metal in (*U_METALS, *CONTROLS):
        yield _frame(_densest_face(metal), surface=metal, metal=metal, adsorbates="O F")
    for metal in interfaces.OXIDES:
        interface = interfaces.match(metal)
        for oxide in range(LAYERS + 1):
            slab, _ = interface.slab(LAYERS - oxide, oxide)
            surface = f"{metal}-{metal}O, {oxide} of {LAYERS} oxide"
            yield _frame(slab, surface=surface, metal=metal, adsorbates="F")


def adhesion() -> Iterator[str]:
    for metal in ADHESION_METALS:
        interface = interfaces.match(metal)
        slab, separation = interface.slab(2, 2)
        mismatch = f"{interface.mismatch:.3f}"
        yield _frame(slab, metal=metal, separation=f"{separation:.2f}", mismatch=mismatch)


def write(folder: Path) -> None:
    for frames in (approach, adhesion):
        files.write_text(folder / f"{frames.__name__}.extxyz", "".join(frames()))


def _densest_face(metal: str) -> Atoms:
    if metal in _BCC:
        return build.bcc110(metal, _SIZE)
    if metal == "Co":
        return build.hcp0001(metal, _SIZE)
    return build.fcc111(metal, _SIZE, a=interfaces.fcc_constant(metal))


def _frame(slab: Atoms, **info: str) -> str:
    """The slab, under a vacuum whose middle is out of sight of both faces."""
    slab.cell[2] = 0, 0, np.ptp(slab.positions[:, 2]) + 2 * OUT_OF_SIGHT
    return format_frame(Structure.of(slab), info, decimals=6)


if __name__ == "__main__":
    write(FOLDER)
