"""Which slabs are polar: those of an ionic crystal whose formal charges have a dipole.

Such a slab's field acts on its periodic images. A metal screens the field, so it has none.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np
from pymatgen.core import Composition, Element

from pytest_cleavage.core.structure import Structure

#: In e/Å², which is 0.016 C/m²: a tenth of what a ferroelectric's formal charges give.
LEAST_POLARISATION = 1e-3

#: Any compound of these counts as ionic.
_STRONG_ANIONS = {"F": -1, "O": -2, "Cl": -1, "Br": -1, "I": -1, "S": -2, "Se": -2}
#: These also form metals, such as TiN and PtTe2, where the cations have electrons to spare.
_WEAK_ANIONS = {"N": -3, "C": -4, "H": -1, "P": -3, "As": -3, "Te": -2, "Sb": -3}
#: pymatgen's search for charges grows steeply with the size of the formula unit.
_MOST_ATOMS_TO_SEARCH = 40


def is_polar(slab: Structure, bulk: Structure) -> bool:
    """For a slab whose normal is z, and which no face of its cell cuts."""
    charges = formal_charges(bulk.atoms().get_chemical_formula(empirical=True))
    if not charges:
        return False
    dipole = np.array([charges[number] for number in slab.numbers]) @ slab.positions[:, 2]
    return bool(abs(dipole) / (bulk.volume * len(slab) / len(bulk)) > LEAST_POLARISATION)


@functools.cache
def formal_charges(formula: str) -> Mapping[int, float]:
    """By atomic number. There are none for an element, a metal or an intermetallic."""
    composition = Composition(formula)
    anions = [e for e in composition if e.symbol in _STRONG_ANIONS | _WEAK_ANIONS]
    if len(composition) == 1 or not anions:
        return {}
    anion = max(anions, key=lambda element: (element.symbol in _STRONG_ANIONS, element.X))
    if anion.symbol in _STRONG_ANIONS:
        charges = _balanced(composition) or _shared(composition, anion)
    elif anion.symbol == "C" and any(element.is_transition_metal for element in composition):
        charges = {}  # Even TiC, whose shells could close, is a metal.
    else:
        closed = {element.symbol: _closed_shells(element) for element in composition}
        closed[anion.symbol] = [_WEAK_ANIONS[anion.symbol]]
        charges = _balanced(composition, closed) if all(closed.values()) else {}
        charges = charges or _salt_of_molecules(composition, anion)
    return {Element(symbol).Z: charge for symbol, charge in charges.items()}


def _balanced(
    composition: Composition, allowed: Mapping[str, list[int]] | None = None
) -> Mapping[str, float]:
    """The likeliest oxidation states that sum to zero, if any do."""
    if allowed is None and composition.num_atoms > _MOST_ATOMS_TO_SEARCH:
        return {}
    return next(iter(composition.oxi_state_guesses(allowed)), {})


def _shared(composition: Composition, anion: Element) -> Mapping[str, float]:
    """The anion has its usual charge, and all other atoms share the opposite."""
    charge = _STRONG_ANIONS[anion.symbol]
    share = -charge * composition[anion] / (composition.num_atoms - composition[anion])
    return {element.symbol: charge if element == anion else share for element in composition}


def _salt_of_molecules(composition: Composition, anion: Element) -> Mapping[str, float]:
    """Such as CaC2 and NaN3, whose anions' atoms share what the metals give."""
    metals = {element.symbol: element.group for element in composition if element != anion}
    if anion.symbol not in ("C", "N") or "H" in metals or max(metals.values()) > 2:
        return {}
    share = (
        -sum(charge * composition[metal] for metal, charge in metals.items()) / composition[anion]
    )
    # With less it is a metal like LiC6, and with more one like Ca2N.
    return {**metals, anion.symbol: share} if _WEAK_ANIONS[anion.symbol] < share < -0.3 else {}


def _closed_shells(element: Element) -> list[int]:
    """The charges that leave an ion no electrons to conduct with, if there are any."""
    if element.symbol == "H":
        return [1, -1]
    if element.symbol in _WEAK_ANIONS:
        return [_WEAK_ANIONS[element.symbol], element.group - 10]
    if element.is_lanthanoid or element.is_actinoid:
        return {"Eu": [2], "Yb": [2], "Th": [4]}.get(element.symbol, [3])
    if element.group <= 7:
        return [element.group]
    if element.group >= 13 and element.row >= 4:
        return [element.group - 10, element.group - 12]  # It may keep its pair of s electrons.
    return [element.group - 10] if element.group >= 11 else []
