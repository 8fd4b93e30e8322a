"""What a record holds besides atoms and a cell: fixed atoms, forces, and all that goes unused.

Every function raises ValueError.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import values
from pytest_cleavage.data.values import Columns

#: The names of reference forces, in lower case. The first that a record has is used.
FORCES = ("ref_forces", "ref_force", "dft_forces", "pbe_forces", "vasp_forces", "forces", "force")
#: The columns that fix atoms, and whether a true flag in each means that the atom is free.
MASKS = {"move_mask": True, "selective_dynamics": True, "fixed": False}
#: The columns, and the keys of a row or a frame, that could change a number if they were used.
_TELLING_COLUMN = re.compile(r"magmom|magnet|spin|charge|force|pos|field|fix|frozen|mask|dynamics")
_TELLING_KEY = re.compile(
    r"(total_|initial_)?(charges?|spin|magmoms?)|(spin_)?multiplicity|head|task_name"
    r"|\w+_field|constraints?|hubbard\w*|\w*forces?"
)
_ALWAYS_KNOWN = {"pos", "relaxed_positions", "relaxed_forces"}


def fixed(columns: Columns, cell: np.ndarray) -> tuple[str, np.ndarray | None]:
    """The column that fixes atoms, and which it fixes along each Cartesian axis."""
    name = next((name for name in MASKS if name in columns), "")
    if not name:
        return "", None
    # pymatgen has None for a site that was given no flags.
    rows = [np.ravel(MASKS[name] if row is None else row) for row in columns[name]()]
    if any(len(row) not in (1, 3) for row in rows):
        raise ValueError(f"`{name}` needs one flag or three for each atom")
    flags = [[values.flag(flag, name) for flag in np.resize(row, 3)] for row in rows]
    free = np.array(flags) == MASKS[name]
    if name == "selective_dynamics":  # Its flags are for the cell's vectors.
        along_axes = free @ (abs(cell) > 1e-6)
        if (along_axes.sum(axis=1) != free.sum(axis=1)).any():
            raise ValueError(
                "`selective_dynamics` frees an atom along a cell vector that is no Cartesian "
                "axis; fix whole atoms, or give a `move_mask` in extxyz"
            )
        free = along_axes
    return name, None if free.all() else ~free


def with_fixed(given: values.Parsed) -> Structure:
    return replace(given.structure, fixed=fixed(given.columns, given.structure.cell)[1])


def forces(
    fields: Mapping[str, Any], columns: Columns, atoms: int
) -> tuple[str, np.ndarray | None]:
    """The name of the reference forces, and their values."""
    for name in FORCES:
        given = columns[name]() if name in columns else fields.get(name)
        if (found := values.vectors(given, atoms, name)) is not None:
            return name, found
    return "", None


def unused(keys: Mapping[str, Any], columns: Columns, used: set[str]) -> Iterator[str]:
    """The names of all that could change a number, is not zero, and is not among `used`."""
    for name, read in columns.items():
        is_telling = name not in used | _ALWAYS_KNOWN and _TELLING_COLUMN.search(name)
        if is_telling and _says_something(read()):
            yield name
    for name, value in keys.items():
        if name not in used and _TELLING_KEY.fullmatch(name) and _says_something(value):
            yield name


def _says_something(value: Any) -> bool:
    words = re.findall(r"[\w.]+", str(value).lower())
    return not all(re.fullmatch(r"[0.]+(e0*)?|nan|none", word) for word in words)
