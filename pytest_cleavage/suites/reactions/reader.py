"""From a user's files to the rows of a set of reactions."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.data import inputs, loose, records
from pytest_cleavage.data.dataset import Contents, Dataset, Row
from pytest_cleavage.data.loose import Frame
from pytest_cleavage.data.store import convert_once
from pytest_cleavage.suites.reactions import catalysis_hub, defaults, listed
from pytest_cleavage.suites.reactions.reaction import Reaction, is_bare_of

TABLE = "reactions.csv"
MOST_FRAMES = 20_000
#: In eV an atom of its largest structure. A larger energy mixes codes, settings or units.
_MOST_ENERGY = 10.0

#: Each reaction's name for messages, and what makes it.
_Makers = Iterable[tuple[str, Callable[[], Reaction]]]


def open_set(path: Path) -> Dataset:
    """A table is named for its folder, whose files hold its frames."""
    table = path / TABLE if (path / TABLE).is_file() else None
    if inputs.kind(path) in (".csv", ".tsv"):
        table, path = path, path.parent
    key = [table and inputs.fingerprint(table, [inputs.kind(table)]), loose.fingerprint(path)]
    name = inputs.stem(table if table and table.name != TABLE else path)
    return convert_once(name, key, functools.partial(read, path, table))


def read(path: Path, table: Path | None) -> Contents:
    if not table and inputs.kind(path) == ".db" and (database := catalysis_hub.read(path)):
        if not database.reactions:
            raise CleavageError("\n  ".join([f"{path} has no usable reaction:", *database.notes]))
        makers = [(each.name, lambda each=each: each) for each in database.reactions]
        return Contents(_rows(path, makers, database.names), database.notes)
    names = _named_frames(path)
    notes = [f"labelled by {some(by)}"] if (by := _values(names, "labelled_by")) else []
    if table:
        rows = _rows(table, _listed(table, names, notes), names)
    else:
        rows = _rows(path, _implied(path, names, notes), names)
    return Contents(rows, notes, ", ".join(_values(names, "set_version")) or None)


def _values(frames: Iterable[Frame], key: str) -> list[str]:
    return sorted({str(frame.info[key]) for frame in frames if key in frame.info})


def _named_frames(path: Path) -> dict[Frame, str]:
    """Of a DFT code's run, the last frame alone."""
    frames = list(itertools.islice(loose.read([path]), MOST_FRAMES + 1))
    if len(frames) > MOST_FRAMES:
        raise CleavageError(f"{path} has more than the limit of {MOST_FRAMES:,} frames.")
    names = {}
    for file, group in itertools.groupby(frames, lambda frame: Path(frame.file)):
        own = list(group)
        own = own[-1:] if own[0].run_settings else own
        stem = (
            file.parent.name if file.name.startswith(("OUTCAR", "vasprun")) else inputs.stem(file)
        )
        for number, frame in enumerate(own, 1):
            usual = stem if len(own) == 1 else f"{stem}:{number}"
            names[frame] = str(frame.info.get("name", usual))
    return names


def _listed(table: Path, names: Mapping[Frame, str], notes: list[str]) -> _Makers:
    frames: dict[str, list[Frame]] = {}
    for frame, name in names.items():
        frames.setdefault(name, []).append(frame)
    with inputs.open_text(table) as text:
        rows = list(
            itertools.islice(records.csv_table(str(table), text, "reaction")[1], MOST_FRAMES + 1)
        )
    if len(rows) > MOST_FRAMES:
        raise CleavageError(f"{table} has more than the limit of {MOST_FRAMES:,} reactions.")
    if unused := sorted({key for _, row in rows for key in row if row[key]} - listed.HEADINGS):
        notes.append(f"in the table, but not used: {some(unused, 10)}")
    return [
        (f"{where}: {listed.name_of(row)}", functools.partial(listed.parse, row, frames))
        for where, row in rows
    ]


def _implied(path: Path, names: Mapping[Frame, str], notes: list[str]) -> _Makers:
    slabs = [frame for frame in names if frame.kind == "slab"]
    sources = [frame for frame in names if frame.kind != "slab"]
    if any(frame.kind == "bulk" for frame in sources):
        notes.append(f"each slab is formed from {some([names[each] for each in sources], 10)}")
        return [
            (slab.where, functools.partial(defaults.formation, names[slab], slab, sources))
            for slab in slabs
        ]
    bares: list[Frame] = []
    covered: list[Frame] = []
    for slab in sorted(slabs, key=lambda frame: len(frame.given)):
        (covered if any(is_bare_of(slab, bare) for bare in bares) else bares).append(slab)
    if alone := [names[b] for b in bares if not any(is_bare_of(slab, b) for slab in covered)]:
        notes.append(f"left out, as neither bare nor covered slabs of another: {some(alone, 10)}")
    return [
        (slab.where, functools.partial(defaults.adsorption, slab, names, bares, sources))
        for slab in covered
    ]


def _rows(path: Path, makers: _Makers, names: Mapping[Frame, str]) -> list[Row]:
    rows, problems = [], []
    for where, make in makers:
        try:
            rows.append(_plausible(make().row(names)))
        except ValueError as error:
            problems.append(f"{where}: {error}")
    problems += _clashes(rows)
    if problems:
        heading = f"{path} has reactions that cannot be used:"
        raise CleavageError("\n  ".join([heading, *problems[:50]]))
    if not rows:
        raise CleavageError(
            f"{path} gives no reaction. That takes slabs with bulks, or a slab with and without an "
            f"adsorbate beside its gas, or a table named {TABLE}."
        )
    return rows


def _plausible(row: Row) -> Row:
    own = row.terms[0]
    if abs(row.reference) > _MOST_ENERGY * abs(own.weight) * len(own.structure) + _MOST_ENERGY:
        raise ValueError(f"{row.reference:.4g} is too large for energies on one scale")
    return row


def _clashes(rows: list[Row]) -> Iterator[str]:
    for name, count in Counter(row.id for row in rows).items():
        if count > 1:
            yield f"{count} reactions are named {name!r}"
    if len({row.labels["per_area"] for row in rows}) > 1:
        yield "some are per area and some are not: put them in two tables"
