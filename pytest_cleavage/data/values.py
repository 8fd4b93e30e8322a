"""The values in a record, in each of their spellings. Every function raises ValueError."""

import ast
import functools
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.records import MOST_ATOMS
from pytest_cleavage.data.xyz import Frame, floats, to_float

#: By lower-case name, what reads each of a structure's values for its atoms.
Columns = Mapping[str, Callable[[], Any]]

#: The errors of a value that does not have the shape asked for.
_MALFORMED = (LookupError, TypeError, AttributeError, SyntaxError, RecursionError, MemoryError)
#: Python's parser needs hundreds of bytes for each character.
_LONGEST_REPR = 2_000_000


def is_missing(value: Any) -> bool:
    return value is None or str(value).strip().lower() in ("", "nan")


def number(value: Any, what: str) -> float:
    if is_missing(value):
        raise ValueError(f"the {what} is missing")
    try:
        result = to_float(str(value).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        hint = " (write it with a decimal point)" if "," in str(value) else ""
        raise ValueError(f"the {what} {str(value)[:40]!r} is not a number{hint}") from None
    if not math.isfinite(result):
        raise ValueError(f"the {what} is {result}")
    return result


def whole(value: Any, what: str) -> int:
    result = number(value, what)
    if not result.is_integer():
        raise ValueError(f"the {what} {value!r} is not a whole number")
    return int(result)


def flag(value: Any, what: str) -> bool:
    text = "f" if is_missing(value) else str(value).strip().lower().removesuffix(".0")
    if text not in ("t", "true", "yes", "1", "f", "false", "no", "0"):
        raise ValueError(f"`{what}` is {text[:40]!r}, not true or false")
    return text[0] in "ty1"


def miller(value: Any) -> tuple[int, ...]:
    """Three indices from `m1-10`, `1-10`, `(1, -1, 0)`, a list, or `"001"` read as a number."""
    if is_missing(value):
        raise ValueError("the Miller index is missing")
    text = str(value).lower().replace("\N{MINUS SIGN}", "-").removeprefix("_json")
    text = re.sub(r"""[][(){}"',]|\.0+\b""", " ", text).strip()
    if re.fullmatch(r"[0-9]{1,2}", text):
        text = text.zfill(3)
    text = text.removeprefix("m").strip()
    tokens = text.split() if " " in text else re.findall(r"[-+]?.", text)
    indices = [int(token) for token in tokens if re.fullmatch(r"[-+]?[0-9]{1,3}", token)]
    if len(indices) == len(tokens) == 4 and sum(indices[:3]) == 0:  # Miller-Bravais
        del indices[2], tokens[2]
    if len(indices) != 3 or len(tokens) != 3 or not any(indices):
        raise ValueError(f'{str(value)[:40]!r} is not a Miller index; write it as "1 -1 0"')
    return tuple(indices)


class Parsed(NamedTuple):
    structure: Structure
    #: Along which of its cell vectors it is periodic.
    pbc: list[bool]
    columns: Columns
    #: What it says of itself as a whole, such as its charge.
    keys: Mapping[str, Any]


def structure(value: Any, what: str) -> Parsed:
    if not isinstance(value, dict | Frame) and is_missing(value):
        raise ValueError(f"the {what} is missing")
    try:
        if isinstance(value, Frame):
            columns = {name: functools.partial(value.column, name) for name in value.names}
            found = Parsed(value.structure(), value.pbc, columns, value.info)
        else:
            found = _from_pymatgen(_literal(value) if isinstance(value, str) else value)
        made = found.structure
        if not (np.isfinite(made.positions).all() and np.isfinite(made.cell).all()):
            raise ValueError("a coordinate is not finite")
    except (ValueError, OverflowError) as error:
        raise ValueError(f"the {what} cannot be read: {error}") from None
    except _MALFORMED:
        raise ValueError(f"the {what} is not a whole pymatgen structure") from None
    return found


def vectors(value: Any, atoms: int, name: str) -> np.ndarray | None:
    """Three numbers an atom, from a nested list or the text of one."""
    try:
        if not isinstance(value, list | np.ndarray) and is_missing(value):
            return None
        listed = _literal(value.replace("nan", "NaN")) if isinstance(value, str) else value
        array = floats(listed)
    except (ValueError, OverflowError, *_MALFORMED):
        raise ValueError(f"{name} is not a list of three numbers for each atom") from None
    if array.shape != (atoms, 3):
        raise ValueError(f"{name} needs three numbers for each of the slab's {atoms} atoms")
    if np.isnan(array).all():  # As a table with one column for all frames marks their absence.
        return None
    if not np.isfinite(array).all():
        raise ValueError(f"one of the {name} is not finite")
    return array


def _literal(text: str) -> Any:
    """JSON or a Python repr. Nothing in it is run."""
    as_json = text.replace("'", '"').replace("True", "true").replace("False", "false")
    try:  # Twenty times faster than literal_eval, and enough for most reprs.
        as_json = as_json.replace("None", "null").replace("(", "[").replace(")", "]")
        return msgspec.json.decode(as_json)
    except ValueError:
        pass
    try:
        return json.loads(text)  # It takes NaN.
    except ValueError:
        if len(text) > _LONGEST_REPR:
            raise
        return ast.literal_eval(text.strip())


def _from_pymatgen(fields: Any) -> Parsed:
    # Read by hand: pymatgen's decoder imports whatever module the file names, and is slow.
    sites = fields["sites"]
    if not 0 < len(sites) <= MOST_ATOMS:
        raise ValueError(f"it has {len(sites):,} atoms; the limit is {MOST_ATOMS:,}")
    cell = np.array(fields["lattice"]["matrix"], dtype=float).reshape(3, 3)
    numbers = []
    for site in sites:
        species = site["species"]
        if len(species) != 1 or float(species[0].get("occu", 1)) != 1:
            raise ValueError("a site is only partly occupied")
        if species[0]["element"] not in atomic_numbers:
            raise ValueError(f"{species[0]['element']!r} is not an element")
        numbers.append(atomic_numbers[species[0]["element"]])
    fractional = np.array([site["abc"] for site in sites], dtype=float).reshape(len(sites), 3)
    # Not a matrix product, whose last bit, and with it the digest, varies with the processor.
    positions = (fractional[:, :, None] * cell).sum(axis=1)
    a, b, c = map(bool, fields["lattice"].get("pbc", [True] * 3))
    properties = [site.get("properties") or {} for site in sites]

    def column(name: str) -> list[Any]:
        found = [each.get(name) for each in properties]
        return [
            each["data"] if isinstance(each, dict) and "data" in each else each for each in found
        ]

    names = {name for each in properties for name in each}
    columns = {name.lower(): functools.partial(column, name) for name in names}
    keys = {"charge": fields.get("charge"), **(fields.get("properties") or {})}
    return Parsed(Structure(np.array(numbers, np.uint8), positions, cell), [a, b, c], columns, keys)
