"""From a cleavage set's records to its rows, refusing all that would give a wrong number."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ase.symbols import Symbols

from pytest_cleavage.core import geometry, progress, symmetry
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import units, values
from pytest_cleavage.data.dataset import Contents, Row, Term
from pytest_cleavage.data.hubbard import has_u
from pytest_cleavage.data.records import Record, records
from pytest_cleavage.data.xyz import Frame

MOST_SLABS = 1_000_000
MOST_PROBLEMS = 1_000
_MATERIAL = re.compile(r"[^/\x00-\x1f\x7f]{1,100}")


@dataclass(frozen=True, slots=True)
class _Slab:
    where: str
    id: str
    material: str
    slab: Structure
    bulk: Structure
    surface: geometry.Surface
    reference: float  # in `unit`
    unit: str | None
    forces: np.ndarray | None


def read_slabs(path: Path, unit: str | None = None, drop_hubbard: bool = False) -> Contents:
    slabs: dict[str, _Slab] = {}
    seen: dict[object, object] = {}
    labellers: set[str] = set()
    dropped: list[str] = []
    problems: list[str] = []
    for record in progress.progress_bar(records(path), "Reading"):
        try:
            slab = _parse(record, unit)
            if drop_hubbard and has_u(slab.slab.elements):
                dropped.append(slab.material)
                continue
            if (first := slabs.setdefault(slab.id, slab)) is not slab:
                raise ValueError(f"the id {slab.id} is also that of {first.where}")
            _check_material(slab, seen)
            labellers.add(str(record.fields.get("labelled_by") or ""))
        except ValueError as error:
            problems.append(f"{record.where}: {error}")
        if len(slabs) > MOST_SLABS:
            raise CleavageError(f"{path} has more than the limit of {MOST_SLABS:,} slabs.")
        if len(problems) == MOST_PROBLEMS:
            problems.append("The rest was not read.")
            break
    if problems:
        raise CleavageError("\n  ".join([f"{path} has rows that cannot be used:", *problems]))
    if not slabs:
        raise CleavageError(f"{path} has no slabs{' that the filter keeps' if dropped else ''}.")
    for named in {slab.unit for slab in slabs.values()}:
        references = [slab.reference for slab in slabs.values() if slab.unit == named]
        units.check_size(path, references, named)
    notes = [f"labelled by {some(sorted(labellers - {''}))}"] if labellers - {""} else []
    if drop_hubbard:
        which = f", of {some(sorted(set(dropped)), 50)}" if dropped else ""
        notes.append(f"the Hubbard-U filter dropped {len(dropped):,} slabs{which}")
    return Contents(_rows(list(slabs.values())), notes)


def _check_material(slab: _Slab, seen: dict[object, object]) -> None:
    """A slip in a name would join or split materials, and so change the termination match."""
    elements = frozenset(slab.bulk.elements)
    if seen.setdefault(slab.material, elements) != elements:
        raise ValueError(f"an earlier slab of {slab.material} has other elements")
    folded = unicodedata.normalize("NFKC", slab.material).casefold().rstrip(".")
    if (first := seen.setdefault((folded, elements), slab.material)) != slab.material:
        raise ValueError(f"the mpid {slab.material!r} is spelled {first!r} in an earlier row")


def _parse(record: Record, unit: str | None) -> _Slab:
    fields = record.fields
    material = str(fields.get("material") if fields.get("material") is not None else "").strip()
    if not material:
        hint = " (each slab comes before its bulk)" if isinstance(fields.get("slab"), Frame) else ""
        raise ValueError(f"`mpid` is missing{hint}")
    if not _MATERIAL.fullmatch(material):
        raise ValueError(f"the mpid {material[:40]!r} must be one line of up to 100, with no /")
    miller = ",".join(map(str, values.miller(fields.get("miller"))))
    name = f"{material}/{miller}/{values.whole(fields.get('term', 0), 'termination')}"
    try:
        slab, bulk = _structures(record)
        surface = geometry.surface(slab)
        if not values.is_missing(fields.get("area")):
            stated = values.number(fields["area"], "area")
            if abs(stated - surface.area) > 0.005 * surface.area:
                raise ValueError(f"the stated area is {stated:g} Å², the cell's {surface.area:g}")
        reference = values.number(fields.get("reference"), "reference cleavage energy")
        if not 1e-12 < abs(reference) < 1e12:
            raise ValueError(f"the reference cleavage energy is {reference or 'zero'}")
        if not values.is_missing(fields.get("unit")):
            own = units.parse(str(fields["unit"]))
            if unit not in (None, own):
                raise ValueError(f"its ref_unit is {own}, but {unit} was named")
            unit = own
        forces = values.forces(fields.get("forces"), len(slab))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return _Slab(record.where, name, material, slab, bulk, surface, reference, unit, forces)


def _structures(record: Record) -> tuple[Structure, Structure]:
    slab, slab_pbc = values.structure(record.fields.get("slab"), "slab")
    bulk, bulk_pbc = values.structure(record.fields.get("bulk"), "bulk")
    if sum(slab_pbc) < 2 or not all(bulk_pbc):
        raise ValueError("`pbc` must be true along two axes of the slab and all three of the bulk")
    slab = geometry.in_vacuum(slab, slab_pbc)
    for what, structure in (("slab", slab), ("bulk", bulk)):
        if structure.volume < len(structure):
            raise ValueError(f"the {what}'s cell has under 1 Å³ an atom; lengths must be in Å")
    in_slab, in_bulk = (np.bincount(s.numbers, minlength=119) for s in (slab, bulk))
    # A bulk cell may be larger than the slab, so it is the formula that must divide it.
    if (in_slab * len(bulk) != in_bulk * len(slab)).any():
        raise ValueError(
            f"the slab {_formula(slab)} is not a whole multiple of its bulk {_formula(bulk)}"
        )
    if slab.volume / len(slab) < 0.8 * bulk.volume / len(bulk):
        raise ValueError("the bulk has more empty space than the slab: are they swapped?")
    return slab, bulk


def _formula(structure: Structure, empirical: bool = False) -> str:
    return Symbols(structure.numbers).get_chemical_formula("metal", empirical=empirical)


def _rows(slabs: Sequence[_Slab]) -> list[Row]:
    bulks = {slab.material: [slab.bulk] for slab in slabs}
    found = progress.in_parallel(
        symmetry.crystal_system, list(bulks.values()), "Labelling crystals"
    )
    systems = dict(zip(bulks, found, strict=True))
    faces = [(slab.slab, slab.surface.axis) for slab in slabs]
    symmetric = progress.in_parallel(symmetry.is_symmetric, faces, "Labelling slabs")
    return [_row(s, systems[s.material], flag) for s, flag in zip(slabs, symmetric, strict=True)]


def _row(slab: _Slab, crystal_system: str, symmetric: bool) -> Row:
    weight = 1000 / (2 * slab.surface.area)  # Equation 1 of the paper, in meV/Å².
    cells = len(slab.slab) / len(slab.bulk)
    return Row(
        slab.id,
        slab.material,
        [Term(slab.slab, weight), Term(slab.bulk, -cells * weight, bulk=True)],
        float(f"{slab.reference * units.IN_MEV[slab.unit or units.EV]:.12g}"),
        {
            "formula": _formula(slab.bulk, empirical=True),
            "miller": slab.id.split("/")[1],
            "term": int(slab.id.split("/")[2]),
            "atoms": len(slab.slab),
            "area": round(slab.surface.area, 4),
            "thickness": round(slab.surface.thickness, 3),
            "crystal_system": crystal_system,
            "symmetric": symmetric,
        },
        slab.forces,
    )
