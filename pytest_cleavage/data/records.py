"""A cleavage set's files as records of one shape, whatever their format. Nothing is judged here."""

import csv
import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import inputs, xyz
from pytest_cleavage.data.bounded import LONGEST_LINE
from pytest_cleavage.data.json_rows import json_rows

MOST_ATOMS = 5_000
MOST_SLABS = 1_000_000

#: The names of a total energy, as this package, the trainers and ASE write it.
_ENERGIES = ["dft_energy", "ref_energy", "pbe_energy", "vasp_energy"]
_ENERGIES += ["energy", "total_energy", "free_energy"]
#: Each field's spellings, in lower case. The first that a record has is used.
FIELDS = {
    "material": ("mpid", "material_id"),
    "miller": ("miller",),
    "term": ("term",),
    "reference": ("ref_cleavage_energy", "cleavage_energy_dft", "cleavage_energy"),
    "unit": ("ref_unit",),
    "area": ("area_slab", "area"),
    "slab": ("structure_slab", "slab"),
    "bulk": ("structure_bulk", "bulk"),
    "labelled_by": ("labelled_by",),
    "version": ("set_version",),
    "slab_energy": (*_ENERGIES, "slab_energy", "energy_slab"),
    "bulk_energy": (*(f"bulk_{name}" for name in _ENERGIES), "energy_bulk"),
    "checked": ("checked",),
    "surface_energy": ("ref_surface_energy", "surface_energy"),
    "relaxed": ("structure_relaxed", "relaxed_positions"),
    "relaxed_energy": ("relaxed_dft_energy",),
    "openings": ("openings",),
    "curve": ("ref_decohesion",),
}


#: A row as its file has it: named values, or a slab's frame and its bulk's.
_Rows = Iterator[tuple[str, dict[str, Any] | tuple[xyz.Frame, xyz.Frame]]]
_Cells = Iterator[tuple[str, dict[str, Any]]]


class Record(NamedTuple):
    where: str
    fields: dict[str, Any]


def kinds(path: Path) -> tuple[str, ...]:
    """The suffixes that are read. A folder or a zip holds extxyz, and its other files are not."""
    return inputs.XYZ if path.is_dir() or inputs.kind(path) == ".zip" else tuple(_READERS)


def count(path: Path) -> int:
    """Counting first costs little, and refuses in seconds what would take minutes to read."""
    found = sum(1 for _ in itertools.islice(_rows(path), MOST_SLABS + 1))
    if found > MOST_SLABS:
        raise CleavageError(f"{path} has more than the limit of {MOST_SLABS:,} slabs.")
    return found


def records(path: Path) -> Iterator[Record]:
    for where, row in _rows(path):
        yield Record(where, _fields(row) if isinstance(row, dict) else _frame_fields(*row))


def _rows(path: Path) -> _Rows:
    for name, opened in inputs.texts(path, kinds(path)):
        with opened as text:
            yield from _READERS[inputs.kind(name)](name, text)


def _frame_fields(slab: xyz.Frame, bulk: xyz.Frame) -> dict[str, Any]:
    of_bulk = _fields(bulk.info)
    return _fields(slab.info) | {
        "slab": slab,
        "bulk": bulk,
        "keys": {},
        "relaxed": slab,
        "bulk_energy": of_bulk.get("slab_energy"),
        "bulk_reference": of_bulk.get("reference"),
        "bulk_surface_energy": of_bulk.get("surface_energy"),
    }


def _fields(row: Mapping[str, Any]) -> dict[str, Any]:
    folded = {_folded(key): value for key, value in row.items()}
    return {"keys": folded} | {
        field: folded[spelling]
        for field, spellings in FIELDS.items()
        for spelling in reversed(spellings)
        if spelling in folded
    }


def _folded(key: str) -> str:
    return "_".join(key.lower().split())


def _from_json(name: str, text: IO[str]) -> _Rows:
    for number, row in enumerate(json_rows(name, text), 1):
        if not isinstance(row, dict):
            raise CleavageError(f"{name}, row {number}: expected an object with named fields.")
        yield f"{name}, row {number}", row


def _from_csv(name: str, text: IO[str]) -> _Rows:
    names, rows = csv_table(name, text, "miller")
    if "bulk" not in _fields(dict.fromkeys(names)):
        raise CleavageError(
            f"{name} has no bulk cells, without which there is no cleavage energy. "
            "Add them in a column `bulk` or `structure_bulk`."
        )
    yield from rows


def csv_table(name: str, text: IO[str], needed: str) -> tuple[list[str], _Cells]:
    """The headings in lower case, from the line that has the `needed` one, and the rows."""
    csv.field_size_limit(2 * LONGEST_LINE)
    # Spreadsheets put titles above the header, and separate by what the locale says.
    above = 0
    for header in itertools.islice(text, 20):
        delimiter = max(",;\t|", key=header.count)
        names = list(map(_folded, next(csv.reader([header], delimiter=delimiter), [])))
        if needed in names:
            break
        above += 1
    else:
        raise CleavageError(f"{name} has no header with a `{needed}` column.")
    return names, _csv_rows(name, text, names, delimiter, above)


def _csv_rows(name: str, text: IO[str], names: list[str], delimiter: str, above: int) -> _Cells:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            where = f"{name}, line {above + 1 + reader.line_num}"
            if any(cell.strip() for cell in cells[len(names) :]):
                raise CleavageError(f"{where}: {len(cells)} cells under {len(names)} headings.")
            if any(cell.strip() for cell in cells):
                yield where, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise CleavageError(f"{name}, line {above + 1 + reader.line_num}: {error}.") from error


def _from_xyz(name: str, text: IO[str]) -> _Rows:
    frames = xyz.frames(name, text, MOST_ATOMS)
    for slab in frames:
        bulk = next(frames, None)
        if bulk is None:
            raise CleavageError(f"{slab.where}: no bulk follows. Slabs and bulks come in turn.")
        yield slab.where, (slab, bulk)


_READERS: dict[str, Callable[[str, IO[str]], _Rows]] = {
    ".json": _from_json,
    ".csv": _from_csv,
    ".tsv": _from_csv,
    **dict.fromkeys(inputs.XYZ, _from_xyz),
}
