"""The slices of a cleavage set, which the gate, the terminal and the reports all use."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from pytest_cleavage.core.geometry import CRYSTAL_SYSTEMS
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import trained_on
from pytest_cleavage.suites.cleavage.accuracy import ape

Slices = dict[str, np.ndarray]

FAMILIES = {
    "alkali": ["Li", "Na", "K", "Rb", "Cs", "Fr"],
    "alkaline-earth": ["Be", "Mg", "Ca", "Sr", "Ba", "Ra"],
    "transition-metal": chemical_symbols[21:31] + chemical_symbols[39:49] + chemical_symbols[72:81],
    "lanthanide": chemical_symbols[57:72],
    "actinide": chemical_symbols[89:104],
    "pnictogen": ["N", "P", "As", "Sb", "Bi"],
    "chalcogen": ["O", "S", "Se", "Te", "Po"],
    "halogen": ["F", "Cl", "Br", "I", "At"],
}
_ARITIES = ("unary", "binary", "ternary", "multinary")


class SliceError(NamedTuple):
    slabs: int
    mape: float


@functools.lru_cache(maxsize=8)
def breakdowns(table: Table) -> dict[str, Slices]:
    """For each way of dividing the set, a mask for each slice that has slabs."""
    compositions, which = np.unique(table["elements"], return_inverse=True)
    holds: Slices = defaultdict(lambda: np.zeros(len(compositions), bool))
    for index, composition in enumerate(compositions.tolist()):
        for element in composition.split():
            holds[element][index] = True
    elements = {
        symbol: holds[symbol][which] for symbol in sorted(holds, key=atomic_numbers.__getitem__)
    }
    arity = np.minimum(np.char.count(compositions, " "), 3)[which]
    divisions = {
        "element": elements,
        "element family": {
            family: np.any([holds[symbol] for symbol in members], axis=0)[which]
            for family, members in FAMILIES.items()
        },
        "cleavage energy": _bins(table["reference"], 50, 400, "meV"),
        "crystal system": {name: table["crystal_system"] == name for name in CRYSTAL_SYSTEMS},
        "slab thickness": _bins(table["thickness"], 5, 25, "A"),
        "number of elements": {name: arity == index for index, name in enumerate(_ARITIES)},
        "symmetry": {"symmetric": table["symmetric"], "asymmetric": ~table["symmetric"]},
    }
    if trained_on.COLUMN in table.columns:
        divisions["training set"] = {n: table[trained_on.COLUMN] == n for n in trained_on.GROUPS}
    return {
        division: {name: mask for name, mask in masks.items() if mask.any()}
        for division, masks in divisions.items()
    }


def mape_by(division: str, table: Table, values: np.ndarray) -> dict[str, SliceError]:
    percent = ape(table, values)
    return {
        name: SliceError(int(mask.sum()), float(percent[mask].mean()))
        for name, mask in breakdowns(table)[division].items()
    }


def _bins(values: np.ndarray, width: int, last: int, unit: str) -> Slices:
    starts = np.clip(values // width * width, 0, last)
    bins = {f"{low}-{low + width}{unit}": starts == low for low in range(0, last, width)}
    return bins | {f"{last}+{unit}": starts == last}
