"""Crystals from a CIF, by gemmi's parser and its table of space-group settings.

ASE's reader takes no setting from a symbol, and splits a rounded special position in three.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import gemmi
import numpy as np
from ase.geometry import cellpar_to_cell
from pymatgen.core import Composition

from pytest_cleavage.build.cut import MOST_SLAB_ATOMS
from pytest_cleavage.core import reduce
from pytest_cleavage.core.structure import Structure

#: In Å. A site this close to its own image is a special position whose digits were cut off.
SPECIAL_WITHIN = 0.4
#: In Å. Atoms of one element that are this close are one atom, listed twice.
SAME_WITHIN = 0.02

_CELL = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
_OPERATIONS = (
    "_space_group_symop_operation_xyz",
    "_space_group_symop.operation_xyz",
    "_symmetry_equiv_pos_as_xyz",
)
_HALL = ("_space_group_name_Hall", "_symmetry_space_group_name_Hall")
_SYMBOL = (
    "_space_group_name_H-M_alt",
    "_symmetry_space_group_name_H-M",
    "_space_group.name_H-M_alt",
)
_NUMBER = ("_space_group_IT_number", "_symmetry_Int_Tables_number", "_space_group.IT_number")
_ORIGIN = ("_space_group_IT_coordinate_system_code", "_symmetry_space_group_setting")
#: How the ICSD and others write the choice of origin after a symbol.
_ORIGIN_SUFFIXES = {"S": "1", "Z": "2", "O1": "1", "O2": "2"}

Operations = Sequence[gemmi.Op]


class _Sites(NamedTuple):
    cell: np.ndarray
    numbers: list[int]
    fractional: np.ndarray


def blocks(text: str) -> list[gemmi.cif.Block]:
    """Those that list atoms. Raises ValueError, as do the other functions."""
    try:
        document = gemmi.cif.read_string(text.encode("ascii", "replace"), check_level=0)
    except RuntimeError as error:
        raise ValueError(error) from error
    return [block for block in document if _coordinates(block)]


def structure(block: gemmi.cif.Block) -> Structure:
    """The whole cell. Where the file leaves the setting open, the rest of it must decide."""
    lengths_and_angles = [_number(_value(block, f"_cell_{name}"), name) for name in _CELL]
    cell = gemmi.UnitCell(*lengths_and_angles)
    if not (min(lengths_and_angles) > 0 and cell.volume > 0):
        raise ValueError("its lengths and angles make no cell")
    sites = _sites(block, cellpar_to_cell(lengths_and_angles))
    readings = {name: _orbits(sites, ops) for name, ops in _settings(block, cell).items()}
    found = {name: _joined(sites, orbits) for name, orbits in readings.items()}
    formula = _formula(block)
    fitting = [name for name in found if _has_ratios(found[name], formula)]
    if not fitting:
        made = next(iter(found.values())).atoms().get_chemical_formula()
        raise ValueError(f"its sites make {made}, but its formula is {formula.formula}")
    counted = [n for n in fitting if _has_counts(block, formula, readings[n])] or fitting
    first, *others = (reduce.primitive(found[name]) for name in counted)
    if not all(reduce.same_crystal(first, other) for other in others):
        choices = " and ".join(f"{len(found[name])} atoms as '{name}'" for name in counted)
        raise ValueError(
            f"its setting is ambiguous: the cell has {choices}. Give the right one as "
            f"{_SYMBOL[1]}, or list all the symmetry operations"
        )
    return found[counted[0]]


def rounding(block: gemmi.cif.Block) -> float:
    """As a fraction of the cell, the last place of coordinates that no symmetry makes exact."""
    symbol = _value(block, *_HALL, *_SYMBOL, *_NUMBER).replace(" ", "")
    if len(_listed_operations(block)) > 1 or symbol not in ("", "P1", "1"):
        return 0
    texts = [text for axis in "xyz" for text in block.find_values(f"_atom_site_fract_{axis}")]
    decimals = max(map(len, re.findall(r"\.(\d+)", " ".join(texts))), default=0)
    return 10.0**-decimals if decimals >= 3 else 0  # With fewer, they are exact, such as 0.25.


def _value(block: gemmi.cif.Block, *tags: str) -> str:
    texts = (gemmi.cif.as_string(text).strip() for tag in tags for text in block.find_values(tag))
    return next(filter(None, texts), "")


def _number(text: str, name: str) -> float:
    number = gemmi.cif.as_number(text)
    if not np.isfinite(number):
        raise ValueError(f"its {name} is {repr(text) if text else 'missing'}, and must be a number")
    return number


def _coordinates(block: gemmi.cif.Block) -> str | None:
    return next((k for k in ("fract", "Cartn") if block.find_values(f"_atom_site_{k}_x")), None)


def _column(block: gemmi.cif.Block, name: str) -> list[str]:
    return [gemmi.cif.as_string(text) for text in block.find_values(f"_atom_site_{name}")]


def _sites(block: gemmi.cif.Block, cell: np.ndarray) -> _Sites:
    if any(_number(text or "1", "occupancy") < 0.999 for text in _column(block, "occupancy")):
        raise ValueError("it has partly occupied sites. Give an ordered cell")
    kind = _coordinates(block)
    columns = [_column(block, f"{kind}_{axis}") for axis in "xyz"]
    names = _column(block, "type_symbol") or _column(block, "label")
    if {len(column) for column in columns} != {len(names)}:
        raise ValueError("each site needs an element and three coordinates")
    if len(names) > MOST_SLAB_ATOMS:
        raise ValueError(f"it has {len(names):,} sites, and the limit is {MOST_SLAB_ATOMS:,}")
    places = np.array([[_number(text, "coordinate") for text in column] for column in columns]).T
    fractional = places if kind == "fract" else places @ np.linalg.inv(cell)
    return _Sites(cell, [_atomic_number(name) for name in names], fractional)


def _atomic_number(name: str) -> int:
    """Of Fe, Fe3+, FE1 or Ow2."""
    for symbol in re.findall("^[A-Za-z]{2}", name) + [name[:1]]:
        if number := gemmi.Element(symbol).atomic_number:
            return number
    raise ValueError(f"the site {name!r} names no element")


def _listed_operations(block: gemmi.cif.Block) -> Operations:
    texts = next((list(found) for tag in _OPERATIONS if (found := block.find_values(tag))), [])
    try:
        return [gemmi.Op(gemmi.cif.as_string(text)) for text in texts]
    except RuntimeError as error:
        raise ValueError(f"a symmetry operation cannot be read ({error})") from error


def _settings(block: gemmi.cif.Block, cell: gemmi.UnitCell) -> dict[str, Operations]:
    """The operations of each setting that the file may mean, by its symbol."""
    listed = _listed_operations(block)
    if len(listed) > 1:
        return {"the listed operations": listed}
    if hall := _value(block, *_HALL):
        try:
            return {hall: list(gemmi.symops_from_hall(hall))}
        except RuntimeError as error:
            raise ValueError(f"{hall!r} is not a Hall symbol") from error
    named = list(_named_groups(block, cell))
    groups = [group for group in named if cell.is_compatible_with_spacegroup(group, 0.01)]
    settings: dict[str, Operations] = {group.xhm(): list(group.operations()) for group in groups}
    symbol = _value(block, *_SYMBOL, *_NUMBER)
    if listed or not symbol:
        # Some programs list only x,y,z whatever the group, with all the atoms or without.
        return {"P 1": [gemmi.Op()], **settings}
    if not settings:
        problem = "does not fit its cell" if named else "is unknown, or is not of its number"
        raise ValueError(f"its space group {symbol!r} {problem}")
    return settings


def _named_groups(block: gemmi.cif.Block, cell: gemmi.UnitCell) -> Iterator[gemmi.SpaceGroup]:
    number = _value(block, *_NUMBER)
    symbol, origin = _value(block, *_SYMBOL), _value(block, *_ORIGIN)
    if not symbol and number.isdigit() and 1 <= int(number) <= 230:
        symbol = gemmi.find_spacegroup_by_number(int(number)).hm
    stem, _, suffix = symbol.rpartition(" ")
    if suffix in _ORIGIN_SUFFIXES:
        symbol, origin = stem, _ORIGIN_SUFFIXES[suffix]
    for choice in [origin] if origin in ("1", "2") else ["1", "2"]:
        group = gemmi.find_spacegroup_by_name(symbol, cell.alpha, cell.gamma, prefer=choice)
        if group and number in ("", str(group.number)):
            yield group


def _orbits(sites: _Sites, operations: Operations) -> list[np.ndarray]:
    """For each site, the fractional coordinates of the atoms that it stands for."""
    matrices = np.array([operation.float_seitz() for operation in operations])[:, :3]
    orbits = []
    for site in sites.fractional:
        offsets = _offsets(matrices @ [*site, 1], site)
        is_near = np.linalg.norm(offsets @ sites.cell, axis=1) < SPECIAL_WITHIN
        exact = site + offsets[is_near].mean(axis=0)
        images = matrices @ [*exact, 1] % 1
        orbits.append(images[_firsts(images, np.zeros(len(images)), sites.cell)])
    return orbits


def _joined(sites: _Sites, orbits: Sequence[np.ndarray]) -> Structure:
    fractional = np.concatenate(orbits)
    numbers = np.repeat(sites.numbers, [len(orbit) for orbit in orbits])
    kept = _firsts(fractional, numbers, sites.cell)
    return Structure(numbers[kept], fractional[kept] @ sites.cell, sites.cell)


def _offsets(fractional: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return (fractional - origin + 0.5) % 1 - 0.5


def _firsts(fractional: np.ndarray, numbers: np.ndarray, cell: np.ndarray) -> list[int]:
    """The atoms that repeat no earlier one."""
    kept: list[int] = []
    for index, place in enumerate(fractional):
        distances = np.linalg.norm(_offsets(fractional[kept], place) @ cell, axis=1)
        if not ((distances < SAME_WITHIN) & (numbers[kept] == numbers[index])).any():
            kept.append(index)
            if len(kept) > MOST_SLAB_ATOMS:
                raise ValueError(f"it has more than the limit of {MOST_SLAB_ATOMS:,} atoms")
    return kept


def _formula(block: gemmi.cif.Block) -> Composition:
    """Empty unless it is as the format specifies, such as 'Li Ni O2'."""
    terms = _value(block, "_chemical_formula_sum").split()
    counts: Counter[int] = Counter()
    for term in terms:
        match = re.fullmatch(r"([A-Z][a-z]?)(\d*\.?\d+)?", term)
        if not match or not gemmi.Element(match[1]).atomic_number:
            return Composition()
        counts.update({gemmi.Element(match[1]).atomic_number: float(match[2] or 1)})
    return Composition(counts)


def _has_ratios(found: Structure, formula: Composition) -> bool:
    """To within the impurities that a mineral's formula may name."""
    made = Composition(Counter(found.numbers.tolist()))
    return not formula or all(
        abs(made.get_atomic_fraction(element) - formula.get_atomic_fraction(element)) < 0.02
        for element in made + formula
    )


def _has_counts(block: gemmi.cif.Block, formula: Composition, orbits: Sequence[np.ndarray]) -> bool:
    """Whether the file gives the sites' multiplicities or the formula units, and they hold."""
    sizes = [len(orbit) for orbit in orbits]
    stated = _column(block, "symmetry_multiplicity") or _column(block, "site_symmetry_multiplicity")
    if stated:
        return stated == list(map(str, sizes))
    units = gemmi.cif.as_number(_value(block, "_cell_formula_units_Z"))
    return abs(units * formula.num_atoms - sum(sizes)) < 0.5
