"""Convert a data set once, into arrays in the cache that each process maps from disk."""

import hashlib
import itertools
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pytest_cleavage import files
from pytest_cleavage.data.dataset import Dataset, Row, Structures, Table
from pytest_cleavage.errors import CleavageError
from pytest_cleavage.structure import Structure

#: Raise this when a reader or the conversion changes what is stored.
LAYOUT = 1


@dataclass(frozen=True)
class Contents:
    rows: Sequence[Row]
    notes: Sequence[str] = field(default_factory=list)  # shown with every run on the set
    published: bool = False


def convert_once(name: str, key: object, read: Callable[[], Contents]) -> Dataset:
    """Open the set that `key` identifies by content, calling `read` only if it is not cached."""
    folder = files.cache_dir("data") / files.checksum([LAYOUT, name, key])[:24]
    with files.lock(folder.name):
        if dataset := reopen(folder):
            return dataset
        contents = read()
        draft = folder.with_suffix(".draft")
        for stale in (folder, draft):
            shutil.rmtree(stale, ignore_errors=True)
        try:
            _write(draft, name, contents)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            raise CleavageError(f"Cannot write to the cache {draft.parent}: {error}.") from error
        draft.rename(folder)
        return _read(folder)


def reopen(folder: Path) -> Dataset | None:
    """A converted set, unless it is absent or damaged."""
    try:
        return _read(folder)
    except (OSError, ValueError, KeyError, EOFError):
        return None


def _read(folder: Path) -> Dataset:
    about = json.loads((folder / "about.json").read_text(encoding="utf-8"))
    arrays = {
        name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
        for name in about.pop("arrays")
    }
    columns = {name: arrays[f"column_{name}"] for name in about.pop("columns")}
    return Dataset(Table(columns=columns, **about), arrays, folder)


def _write(folder: Path, name: str, contents: Contents) -> None:
    rows = sorted(contents.rows, key=lambda row: (row.group, row.id))
    columns = _columns(rows)
    arrays = _structures(rows) | {f"column_{key}": column for key, column in columns.items()}
    about = {
        "name": name,
        "digest": _digest(columns, arrays),
        "notes": contents.notes,
        "published": contents.published,
        "columns": list(columns),
        "arrays": list(arrays),
    }
    folder.mkdir()
    for key, array in arrays.items():
        np.save(folder / f"{key}.npy", array)
    (folder / "about.json").write_text(json.dumps(about), encoding="utf-8")


def _columns(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    columns: dict[str, list[object]] = {
        "id": [row.id for row in rows],
        "group": [row.group for row in rows],
        "reference": [row.reference for row in rows],
        "elements": [" ".join(sorted(row.terms[0].structure.elements)) for row in rows],
        "cost": [sum(len(term.structure) for term in row.terms) for row in rows],
    }
    columns |= {label: [row.labels[label] for row in rows] for label in rows[0].labels}
    return {name: np.array(values) for name, values in columns.items()}


def _structures(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    # Slow to import, and not needed to open a set that is converted.
    from pytest_cleavage.data.progress import spread
    from pytest_cleavage.engine.reduce import reduce_group

    index: dict[Structure, int] = {}
    tasks = []
    for _, group in itertools.groupby(rows, lambda row: row.group):
        new = {t.structure: t.bulk for row in group for t in row.terms if t.structure not in index}
        index |= {structure: number for number, structure in enumerate(new, len(index))}
        tasks.append((list(new), list(new.values())))
    reduced: list[Structure] = []
    twin: list[int] = []
    for primitives, twins in spread(reduce_group, tasks, "Reducing cells"):
        twin += [len(reduced) + number for number in twins]
        reduced += primitives
    is_bulk = [flag for _, flags in tasks for flag in flags]
    terms = [term for row in rows for term in row.terms]
    return {
        **Structures.pack(list(index), "stored"),
        **Structures.pack(reduced, "reduced"),
        "twin": np.array(twin),
        "is_bulk": np.array(is_bulk),
        "term_structure": np.array([index[term.structure] for term in terms]),
        "term_weight": np.array([term.weight for term in terms], dtype=float),
        "term_starts": np.cumsum([0, *(len(row.terms) for row in rows)]),
    }


def _digest(columns: dict[str, np.ndarray], arrays: dict[str, np.ndarray]) -> str:
    """A hash of what is computed and compared, not of how the file spelled or ordered it."""
    digest = hashlib.sha256("\n".join(columns["id"].tolist()).encode())
    exact = ("stored_numbers", "stored_starts", "term_structure")
    rounded = (columns["reference"], arrays["stored_positions"], arrays["stored_cells"])
    for name in exact:
        digest.update(arrays[name].astype("<i8").tobytes())
    for array in rounded:
        # The odd offset keeps decimal values off the boundaries, where the last bit would tell.
        digest.update(np.floor(np.nan_to_num(array) * 1e5 + 0.49951171875).astype("<i8").tobytes())
    return digest.hexdigest()
