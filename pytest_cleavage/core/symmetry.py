"""What spglib says of a structure. It is slow to import, and needed only to convert a data set."""

import warnings
from typing import Any

import numpy as np
import spglib

from pytest_cleavage.core.geometry import CRYSTAL_SYSTEMS
from pytest_cleavage.core.structure import Structure

#: Å within which atoms count as symmetric, for labels only: the Materials Project's value.
SYMPREC = 0.1


def ask_spglib(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """None where spglib finds no answer. By version, it says so by raising or by warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*arguments, **keywords)
        except Exception:
            return None


def spglib_cell(structure: Structure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return structure.cell, structure.fractional, structure.numbers


def crystal_system(bulk: Structure) -> str:
    found = ask_spglib(spglib.get_symmetry_dataset, spglib_cell(bulk), symprec=SYMPREC)
    number = found.number if found else 1
    return next(name for name, last in CRYSTAL_SYSTEMS.items() if number <= last)


def is_symmetric(slab: Structure, axis: int) -> bool:
    """Whether a symmetry operation swaps the two faces."""
    found = ask_spglib(spglib.get_symmetry, spglib_cell(slab), symprec=SYMPREC)
    return found is not None and bool((found["rotations"][:, axis, axis] < 0).any())
