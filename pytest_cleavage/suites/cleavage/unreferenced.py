"""Small crystals of the elements up to Pu that `wide` lacks. They have no DFT reference.

Each is of a kind that training sets hold, so that retrainings agree on it and a fault stands out.
Squeezed helium, for one, moves by several eV an atom between sound models. A change here changes
what every baseline on `wide` holds.
"""

import functools

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.core.structure import Structure

#: The lattice constants in Å of rock-salt nitrides, and of the other elements' fcc crystals.
NITRIDES = {
    **{"Ce": 5.05, "Pr": 5.2, "Nd": 5.15, "Pm": 5.1, "Sm": 5.05, "Eu": 5.1, "Gd": 5.0},
    **{"Tb": 4.95, "Dy": 4.9, "Ho": 4.9, "Er": 4.85, "Tm": 4.8, "Yb": 4.85},
    **{"Po": 5.4, "At": 5.5, "Rn": 5.6, "Fr": 6.0, "Ra": 5.8},
    **{"Ac": 5.5, "Th": 5.2, "Pa": 4.95, "U": 4.85, "Np": 4.85, "Pu": 4.95},
}
ELEMENTAL = {"He": 4.3, "Ne": 4.4, "Ar": 5.4, "Kr": 6.2, "Xe": 6.5, "Tc": 3.85}
#: The Materials Project has none of these, so most models that list them have not learnt them.
UNTRAINED = frozenset({"Po", "At", "Rn", "Fr", "Ra"})
#: Two trainings need not agree on these energies. Data sets give Yb two valence electrons or three.
UNSETTLED = UNTRAINED | {"Yb"}
#: With little to learn from, a model may make these energies of two large parts that cancel.
SCARCE = UNTRAINED | {"He", "Ne", "Ar", "Kr", "Xe"}

# Every atom is a little off its site, so that it feels a force.
_NITRIDE_CELL = (1 - np.eye(3)) / 2
_NITRIDE_SITES = np.array([[0, 0, 0], [0.53, 0.015, -0.01]])
_BCC, _BCC_SITES = 4.39, np.array([[0, 0, 0], [0.534, 0.518, 0.489]])
_FCC_SITES = np.array(
    [[0.03, 0.01, 0.98], [0.47, 0.54, 0.01], [0.51, 0.97, 0.53], [0.99, 0.48, 0.46]]
)


@functools.cache
def structures() -> dict[str, Structure]:
    """By name, whose first word is the element that it is there for."""
    found = {}
    for symbol, length in NITRIDES.items():
        numbers = np.array([atomic_numbers[symbol], atomic_numbers["N"]])
        found[symbol] = Structure(numbers, length * _NITRIDE_SITES, length * _NITRIDE_CELL)
    for symbol, length in ELEMENTAL.items():
        numbers = np.full(len(_FCC_SITES), atomic_numbers[symbol])
        found[symbol] = Structure(numbers, length * _FCC_SITES, length * np.eye(3))
    for symbol in UNTRAINED:  # In a nitride, a model that has not learnt them hardly feels them.
        numbers = np.full(2, atomic_numbers[symbol])
        found[f"{symbol} (bcc)"] = Structure(numbers, _BCC * _BCC_SITES, _BCC * np.eye(3))
    return {name: found[name] for name in sorted(found, key=lambda n: atomic_numbers[element(n)])}


def element(name: str) -> str:
    return name.partition(" ")[0]
