"""Convert a data set once, into arrays in the cache that each process maps from disk."""

import functools
import hashlib
import importlib.metadata
import json
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from pytest_cleavage.core import files
from pytest_cleavage.core.table import Table
from pytest_cleavage.data.dataset import Contents, Dataset

_PACKAGE = Path(__file__).parent.parent
#: Sets that the cache could not take, by the folder that they would have had.
_in_memory: dict[Path, Dataset] = {}


def convert_once(name: str, key: object, read: Callable[[], Contents]) -> Dataset:
    """Open the set that `key` identifies by content, calling `read` only if it is not cached.

    A change to the code that converts it, or to the package that defines `read`, converts it again.
    """
    code = _code_digest(getattr(read, "func", read).__module__)
    folder = files.cache_dir("data") / files.checksum([code, name, key])[:24]
    with files.lock(folder.name):
        if dataset := _in_memory.get(folder) or reopen(folder):
            return dataset
        from pytest_cleavage.data.convert import convert  # Slow to import.

        table, arrays = convert(name, read())
        draft = folder.with_suffix(".draft")
        try:
            for stale in (folder, draft):
                shutil.rmtree(stale, ignore_errors=True)
            _write(draft, table, arrays)
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            return _in_memory.setdefault(folder, Dataset(table, arrays, None))
        return _read(folder)


def reopen(folder: Path) -> Dataset | None:
    """A converted set, unless it is absent or damaged."""
    try:
        return _read(folder)
    except (OSError, ValueError, KeyError, TypeError, EOFError):
        return None


@functools.cache
def _code_digest(reader_module: str) -> str:
    sources = [*_PACKAGE.glob("core/*.py"), *_PACKAGE.glob("data/**/*.py")]
    module = sys.modules.get(reader_module)
    if path := getattr(module, "__file__", None):
        sources += Path(path).parent.glob("*.py") if module and module.__package__ else [Path(path)]
    hashes = sorted(hashlib.sha256(source.read_bytes()).hexdigest() for source in sources)
    return files.checksum([importlib.metadata.version("spglib"), hashes])


def _read(folder: Path) -> Dataset:
    about = json.loads((folder / "about.json").read_text(encoding="utf-8"))
    arrays = {
        name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
        for name in about.pop("arrays")
    }
    columns = {name: arrays[f"column_{name}"] for name in about.pop("columns")}
    return Dataset(Table(columns=columns, **about), arrays, folder)


def _write(folder: Path, table: Table, arrays: Mapping[str, np.ndarray]) -> None:
    arrays = {**arrays, **{f"column_{name}": column for name, column in table.columns.items()}}
    about = {
        "name": table.name,
        "digest": table.digest,
        "terms_digest": table.terms_digest,
        "version": table.version,
        "notes": table.notes,
        "columns": list(table.columns),
        "arrays": list(arrays),
    }
    folder.mkdir()
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "about.json").write_text(json.dumps(about), encoding="utf-8")
