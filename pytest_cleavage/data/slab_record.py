"""One record as a slab and its bulk. What cannot be read or run raises ValueError."""

import functools
import math
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from ase.symbols import Symbols

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import extras, units, values
from pytest_cleavage.data.records import Record
from pytest_cleavage.data.xyz import Frame

_MATERIAL = re.compile(r"[^/\x00-\x1f\x7f]{1,100}")
#: In meV/Å², how far total energies with few decimals may be from the reference that they gave.
_ROUNDING = 0.5


@dataclass(frozen=True, slots=True)
class Slab:
    where: str
    id: str
    material: str
    slab: Structure
    bulk: Structure
    surface: geometry.Surface
    stated_area: float | None
    reference: float  # in `unit`
    unit: str | None
    forces: np.ndarray | None
    #: The reference in meV/Å² that the row's own total energies give, if it has them.
    from_energies: float | None
    #: The row says that it is right, however odd it looks.
    checked: bool
    #: What the record holds that could change a number, and that is not used.
    unused: frozenset[str]
    #: In a relaxed set: where the atoms ended, and by how many meV/Å² the energy fell.
    relaxed: np.ndarray | None = None
    gain: float | None = None

    @property
    def in_mev(self) -> float:
        return float(f"{self.reference * units.IN_MEV[self.unit or units.EV]:.12g}")


def parse(record: Record, unit: str | None, relaxes: bool = False) -> Slab:
    fields = record.fields
    material = str(fields.get("material") if fields.get("material") is not None else "").strip()
    material = unicodedata.normalize("NFC", material)
    if not material:
        hint = " (each slab comes before its bulk)" if isinstance(fields.get("slab"), Frame) else ""
        raise ValueError(f"`mpid` is missing{hint}")
    if not _MATERIAL.fullmatch(material):
        raise ValueError(f"the mpid {material[:40]!r} must be one line of up to 100, with no /")
    miller = ",".join(map(str, values.miller(fields.get("miller"))))
    name = f"{material}/{miller}/{values.whole(fields.get('term', 0), 'termination')}"
    try:
        return _parse(record, name, material, _unit(fields, unit), relaxes)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _parse(record: Record, name: str, material: str, unit: str | None, relaxes: bool) -> Slab:
    fields = record.fields
    given_slab, given_bulk = _structures(fields)
    slab, bulk = geometry.in_vacuum(given_slab.structure, given_slab.pbc), given_bulk.structure
    _check_pair(slab, bulk)
    surface, area = geometry.surface(slab), fields.get("area")
    try:
        mask_name, fixed = extras.fixed(given_slab.columns, slab.cell)
    except ValueError:
        if relaxes:
            raise
        mask_name, fixed = "", None  # No single point depends on it.
    from_energies = _from_energies(fields, len(slab) / len(bulk), surface.area)
    reference = fields.get("reference")
    if values.is_missing(reference) and from_energies is not None:
        reference, unit = round(from_energies / 1000, 12), units.EV
    forces_name, forces = extras.forces(fields["keys"], given_slab.columns, len(slab))
    made = Slab(
        record.where,
        name,
        material,
        replace(slab, fixed=fixed),
        bulk,
        surface,
        None if values.is_missing(area) else values.number(area, "area"),
        _reference(reference),
        unit,
        forces,
        from_energies,
        values.flag(fields.get("checked"), "checked"),
        frozenset(),
    )
    used, unused = {mask_name, forces_name}, set()
    if from_energies is not None and not math.isclose(
        from_energies, made.in_mev, abs_tol=_ROUNDING
    ):
        unused.add("total energies that do not give the reference")
        if forces is not None and not forces_name.startswith("ref_"):
            forces, unused = None, unused | {f"{forces_name} beside those energies"}
    held = np.zeros(len(slab), bool) if fixed is None else fixed.all(axis=1)
    if forces is not None and held.any() and not forces[held].any():
        forces, unused = None, unused | {f"{forces_name} that were set to zero on fixed atoms"}
    unused.update(extras.unused({**fields["keys"], **given_slab.keys}, given_slab.columns, used))
    # A bulk is neither relaxed nor scored on its forces.
    unused.update(
        extras.unused(given_bulk.keys, given_bulk.columns, {*extras.FORCES, *extras.MASKS})
    )
    return replace(made, forces=forces, unused=frozenset(unused))


def formula(structure: Structure, empirical: bool = False) -> str:
    return _formula(tuple(structure.numbers.tolist()), empirical)


@functools.lru_cache(maxsize=64)
def _formula(numbers: tuple[int, ...], empirical: bool) -> str:
    return Symbols(numbers).get_chemical_formula("metal", empirical=empirical)


def _structures(fields: dict[str, Any]) -> tuple[values.Parsed, values.Parsed]:
    if not values.is_missing(other := fields.get("bulk_reference")) and (
        other != fields.get("reference")
    ):
        raise ValueError(
            "the next frame has a reference of its own, so it is another slab; "
            "each slab must be followed by its bulk"
        )
    slab, bulk = (values.structure(fields.get(what), what) for what in ("slab", "bulk"))
    if sum(slab.pbc) < 2 or not all(bulk.pbc):
        raise ValueError("`pbc` must be true along two axes of the slab and all three of the bulk")
    return slab, bulk


def _check_pair(slab: Structure, bulk: Structure) -> None:
    geometry.check_cell(slab, "slab")
    geometry.check_cell(bulk, "bulk")
    in_slab, in_bulk = (np.bincount(s.numbers, minlength=119) for s in (slab, bulk))
    # A bulk cell may be larger than the slab, so it is the formula that must divide it.
    if (in_slab * len(bulk) != in_bulk * len(slab)).any():
        raise ValueError(
            f"the slab {formula(slab)} is not a whole multiple of its bulk {formula(bulk)}"
        )


def _reference(value: Any) -> float:
    reference = values.number(value, "reference cleavage energy")
    if not 1e-12 < abs(reference) < 1e12:
        raise ValueError(f"the reference cleavage energy is {reference or 'zero'}")
    return reference


def _unit(fields: dict[str, Any], named: str | None) -> str | None:
    if values.is_missing(fields.get("unit")):
        return named
    own = units.parse(str(fields["unit"]))
    if named not in (None, own):
        raise ValueError(f"its ref_unit is {own}, but {named} was named")
    return own


def _from_energies(fields: dict[str, Any], cells: float, area: float) -> float | None:
    try:
        slab, bulk = (values.number(fields.get(key), key) for key in ("slab_energy", "bulk_energy"))
    except ValueError:  # They are optional.
        return None
    return 1000 * (slab - cells * bulk) / (2 * area)
