"""Make the slabs that `wide` is to gain, with no labels, in additions.extxyz.

    python references/choose.py

The crystals were chosen for their small cells and few electrons, before any model saw a slab.
"""

from dataclasses import replace

import numpy as np
from ase.constraints import FixSymmetry
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from ase.spacegroup import crystal
from ase.symbols import string2symbols
from jobs import symmetric_mesh
from sevenn.calculator import SevenNetCalculator
from slabs import ADDITIONS

from pytest_cleavage.build import cut
from pytest_cleavage.build.command import CUTTING
from pytest_cleavage.build.surface import K_LENGTH
from pytest_cleavage.core.structure import Structure

ORIGIN, MIDDLE, QUARTER = (0, 0, 0), (0.5, 0.5, 0.5), (0.25, 0.25, 0.25)
THIRDS = (1 / 3, 2 / 3, 0.5)
#: The space group, a rough c/a, and the sites, in the order of a formula's elements.
PROTOTYPES = {
    "fcc": (225, 1, [ORIGIN]),
    "bcc": (229, 1, [ORIGIN]),
    "hcp": (194, 1.6, [(1 / 3, 2 / 3, 0.25)]),
    "CsCl": (221, 1, [ORIGIN, MIDDLE]),
    "NaCl": (225, 1, [ORIGIN, MIDDLE]),
    "NaTl": (227, 1, [ORIGIN, MIDDLE]),
    "CuAu": (123, 1.35, [ORIGIN, MIDDLE]),
    "WC": (187, 1.3, [ORIGIN, THIRDS]),
    "AlB2": (191, 1.05, [ORIGIN, THIRDS]),
    "LiAlSi": (216, 1, [MIDDLE, ORIGIN, QUARTER]),
    "Li2AgSb": (216, 1, [MIDDLE, (0.75, 0.75, 0.75), QUARTER, ORIGIN]),
    "SrPtSb": (187, 1.1, [ORIGIN, THIRDS, (2 / 3, 1 / 3, 0.5)]),
    "CaF2": (225, 1, [ORIGIN, QUARTER]),
    "Cu2O": (224, 1, [QUARTER, ORIGIN]),
    "TiO2": (136, 0.7, [ORIGIN, (0.307, 0.307, 0)]),
    "Na3As": (194, 1.78, [(0, 0, 0.25), (1 / 3, 2 / 3, 0.585), (1 / 3, 2 / 3, 0.25)]),
}
#: By prototype: the elements, site by site, and a rough lattice constant in Å.
MANY_SURFACES = {
    "LiAlSi": {"LiAlSi": 5.9, "LiGaSi": 5.9, "LiGaSn": 6.3, "LiInGe": 6.3},
    "NaTl": {"LiGa": 6.2, "LiZn": 6.2, "NaTl": 7.5},
    "CuAu": {"LiBi": 3.4, "TiGa": 2.8, "MgIn": 3.2, "NaBi": 3.5},
    "Li2AgSb": {"LiLiCdGe": 6.4, "LiLiIrGa": 5.9, "LiLiRhAl": 6.0, "LiLiPdGe": 6.0}
    | {"LiLiHgGe": 6.4, "LiLiAgAl": 6.4, "LiLiAuGa": 6.2},
    "AlB2": {"AlB": 3.0, "CaGa": 4.3, "YGa": 4.2, "LaGa": 4.3, "SrGa": 4.4}
    | {"MgB": 3.1, "ScB": 3.2, "VB": 3.0},
    "SrPtSb": {"SrAlSi": 4.2},
    "WC": {"MoP": 3.2},
}
IN_USE = {
    "fcc": {"Pd": 3.9, "Au": 4.2, "Ag": 4.1, "Ir": 3.9, "Ni": 3.5},
    "bcc": {"W": 3.2},
    "CaF2": {"SLi": 5.7},
    "Na3As": {"LiLiP": 4.3},
    "Cu2O": {"CuO": 4.3},
    "hcp": {"Ru": 2.7},
    "TiO2": {"RuO": 4.5, "IrO": 4.5},
}
#: For the elements that would still be in only one material. These get (100) and (110).
SECOND_MATERIALS = {
    "CsCl": {"AlCo": 2.9, "AlFe": 2.9, "AlOs": 3.0, "AlRe": 3.0, "AlMn": 2.9},
    "NaCl": {"KF": 5.4, "PbS": 6.0, "NbN": 4.4, "TaN": 4.4, "CrN": 4.2, "LuP": 5.5},
}
INSULATORS = {"Li2S", "Li3P", "KF", "PbS"}


def relaxed(prototype, elements, a, model):
    group, ratio, sites = PROTOTYPES[prototype]
    cell = [a, a, a * ratio, 90, 90, 120 if 143 <= group <= 194 else 90]
    symbols = string2symbols(elements)
    atoms = crystal(symbols, sites, spacegroup=group, cellpar=cell, primitive_cell=True)
    atoms.calc = model
    atoms.set_constraint(FixSymmetry(atoms))
    BFGS(FrechetCellFilter(atoms), logfile=None).run(fmax=0.005)
    atoms.set_constraint()
    return cut.Crystal.of(Structure.of(atoms), CUTTING["symprec"])


def surfaces(group, model):
    for prototype, members in group.items():
        for elements, a in members.items():
            made = relaxed(prototype, elements, a, model)
            length = 16 if made.formula in INSULATORS else K_LENGTH
            settings = cut.Settings(1, CUTTING["thickness"], CUTTING["vacuum"], length)
            yield from (s for s in cut.surfaces(made.formula, made, settings) if not s.slab.polar)


def main():
    model = SevenNetCalculator("7net-l3i5", device="cpu")
    chosen = [*surfaces(MANY_SURFACES, model), *surfaces(IN_USE, model)]
    chosen += [s for s in surfaces(SECOND_MATERIALS, model) if not np.all(s.miller)]
    frames = []
    for surface in chosen:
        bulk = replace(surface.bulk, kpts=symmetric_mesh(surface.bulk.atoms(), surface.bulk.kpts))
        frames += [surface.slab.frame(**surface.labels), bulk.frame()]
    ADDITIONS.write_text("".join(frames), encoding="utf-8")


if __name__ == "__main__":
    main()
