"""From a cleavage set's records to its rows, refusing all that would give a wrong number."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_cleavage.core import progress, symmetry
from pytest_cleavage.core.crystal_system import crystal_system
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.data import doubts, records, relaxed_record, units
from pytest_cleavage.data.dataset import Contents, Row, Term
from pytest_cleavage.data.hubbard import has_u
from pytest_cleavage.data.records import Record
from pytest_cleavage.data.slab_record import Slab, formula, parse

MOST_PROBLEMS = 1_000


def read_slabs(
    path: Path,
    unit: str | None = None,
    drop_hubbard: bool = False,
    published: bool = False,
    relaxed: bool = False,
) -> Contents:
    """A row that cannot be right is refused. In a `published` set it is kept, with a note."""
    slabs: dict[str, Slab] = {}
    symmetric: dict[str, bool] = {}
    seen: dict[object, object] = {}
    labellers: set[str] = set()
    versions: set[str] = set()
    dropped: list[str] = []
    problems = _Problems(path, keep_odd=published)
    tasks = ((record, unit, drop_hubbard, relaxed) for record in records.records(path))
    for found in progress.in_parallel(_examine, tasks, records.count(path), "Reading"):
        if isinstance(found, str):
            problems.add(found)
            continue
        slab = found.slab
        if found.dropped:
            dropped.append(slab.material)
            continue
        try:
            if (first := slabs.setdefault(slab.id, slab)) is not slab:
                raise ValueError(f"the id {slab.id} is also that of {first.where}")
            _check_material(slab, seen)
        except ValueError as error:
            problems.add(f"{slab.where}: {error}")
            continue
        labellers.add(found.labelled_by)
        versions.add(found.version)
        symmetric[slab.id] = found.symmetric
        if found.doubt:
            problems.doubt(slab, found.doubt)
    problems.refuse()
    if not slabs:
        raise CleavageError(f"{path} has no slabs{' that the filter keeps' if dropped else ''}.")
    # A whole set in another unit gets one message, and not one for each row.
    for named in {slab.unit for slab in slabs.values()}:
        references = [abs(slab.reference) for slab in slabs.values() if slab.unit == named]
        units.check_size(path, references, named)
    for slab, why in _odd_references(slabs.values()):
        problems.doubt(slab, why)
    problems.refuse()
    notes = [f"labelled by {some(sorted(labellers - {''}))}"] if labellers - {""} else []
    unused = Counter(name for slab in slabs.values() for name in slab.unused)
    if unused and not published:
        listed = [
            f"{name} ({count:,} of {len(slabs):,} slabs)" for name, count in sorted(unused.items())
        ]
        notes.append(f"in the file, but not used: {some(listed, 10)}")
    if drop_hubbard and not published:
        which = f", of {some(sorted(set(dropped)), 50)}" if dropped else ""
        notes.append(f"the Hubbard-U filter dropped {len(dropped):,} slabs{which}")
    version = ", ".join(sorted(versions - {""})) or None
    return Contents(_rows(list(slabs.values()), symmetric), notes + problems.notes(), version)


class _Examined(NamedTuple):
    slab: Slab
    dropped: bool = False
    labelled_by: str = ""
    version: str = ""
    doubt: str | None = None
    symmetric: bool = False


def _examine(
    record: Record, unit: str | None, drop_hubbard: bool, relaxed: bool
) -> _Examined | str:
    """All that one record shows on its own, or why it cannot be read."""
    try:
        slab = (relaxed_record.parse if relaxed else parse)(record, unit)
    except ValueError as error:
        return f"{record.where}: {error}"
    if drop_hubbard and has_u(slab.slab.elements):
        return _Examined(slab, dropped=True)
    doubt = doubts.of_structures(slab)
    symmetric = symmetry.is_symmetric(slab.slab, slab.surface.axis)
    labelled_by, version = (str(record.fields.get(key) or "") for key in ("labelled_by", "version"))
    return _Examined(slab, False, labelled_by, version, doubt, symmetric)


class _Problems:
    def __init__(self, path: Path, keep_odd: bool) -> None:
        self._path, self._keep_odd = path, keep_odd
        self._lines: list[str] = []
        self._kept: dict[str, str] = {}
        self._advice: list[str] = []

    def add(self, line: str) -> None:
        self._lines.append(line)
        if len(self._lines) == MOST_PROBLEMS:
            self._lines.append("The rest was not read.")
            self.refuse()

    def doubt(self, slab: Slab, why: str) -> None:
        if self._keep_odd or slab.checked:
            self._kept.setdefault(slab.id, why)
        else:
            self._advice = ["To keep an odd row that you know to be right, give it checked=true."]
            self.add(f"{slab.where}: {slab.id}: {why}")

    def refuse(self) -> None:
        if self._lines:
            listed = "\n  ".join([f"{self._path} has rows that cannot be used:", *self._lines])
            raise CleavageError("\n".join([listed, *self._advice]))

    def notes(self) -> list[str]:
        if not self._kept:
            return []
        rows = [f"{name} ({why})" for name, why in sorted(self._kept.items())]
        return [f"odd rows that were kept: {some(rows, 3)}"]


def _odd_references(slabs: Iterable[Slab]) -> Iterator[tuple[Slab, str]]:
    materials = defaultdict(list)
    for slab in slabs:
        if why := doubts.of_size(slab):
            yield slab, why
        else:
            materials[slab.material].append(slab)
    for rows in materials.values():
        yield from doubts.of_material(rows)


def _check_material(slab: Slab, seen: dict[object, object]) -> None:
    """A slip in a name would join or split materials, and so change the termination match."""
    elements = frozenset(slab.bulk.elements)
    if seen.setdefault(slab.material, elements) != elements:
        raise ValueError(f"an earlier slab of {slab.material} has other elements")
    folded = unicodedata.normalize("NFKC", slab.material).casefold().rstrip(".")
    if (first := seen.setdefault((folded, elements), slab.material)) != slab.material:
        raise ValueError(f"the mpid {slab.material!r} is spelled {first!r} in an earlier row")


def _rows(slabs: Sequence[Slab], symmetric: Mapping[str, bool]) -> list[Row]:
    bulks = {slab.material: [slab.bulk] for slab in slabs}
    found = progress.in_parallel(crystal_system, bulks.values(), len(bulks), "Labelling crystals")
    systems = dict(zip(bulks, found, strict=True))
    return [_row(slab, systems[slab.material], symmetric[slab.id]) for slab in slabs]


def _row(slab: Slab, system: str, symmetric: bool) -> Row:
    weight = 1000 / (2 * slab.surface.area)  # Equation 1 of the paper, in meV/Å².
    cells = len(slab.slab) / len(slab.bulk)
    gain = {"has_gain": slab.gain is not None, "reference_gain": slab.gain or 0.0}
    return Row(
        slab.id,
        slab.material,
        [Term(slab.slab, weight), Term(slab.bulk, -cells * weight, bulk=True)],
        slab.in_mev,
        {
            "formula": formula(slab.bulk, empirical=True),
            "miller": slab.id.split("/")[1],
            "term": int(slab.id.split("/")[2]),
            "atoms": len(slab.slab),
            "area": round(slab.surface.area, 4),
            "thickness": round(slab.surface.thickness, 3),
            "crystal_system": system,
            "symmetric": symmetric,
            "unit_named": slab.unit is not None,
            **({} if slab.relaxed is None else gain),
        },
        slab.forces,
        slab.relaxed,
    )
