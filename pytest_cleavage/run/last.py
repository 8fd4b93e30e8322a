"""A project's latest results, kept in the cache for `accept` and `report`."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError

if TYPE_CHECKING:
    from pytest_cleavage.results import Results


def keep(latest: Results, root: Path) -> None:
    forget(root)
    with suppress(CleavageError):
        files.write_text(_path(root), latest.to_json())


def forget(root: Path) -> None:
    """Called before a run starts, so that if it never ends, no older run is taken for it."""
    with suppress(OSError):
        _path(root).unlink()


def read(root: Path) -> Results:
    from pytest_cleavage import results  # `forget` runs before a conftest has set up NumPy.

    path = _path(root)
    # A cache that cannot be written may hold a run from before later ones.
    if not path.exists() or not os.access(path.parent, os.W_OK):
        raise CleavageError(
            f"No run is on record for {root}: the last one did not start or did not end, or the "
            "cache cannot be written. Run the gate, or name a results file."
        )
    return results.read(path)


def ended(root: Path) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(_path(root).stat().st_mtime))


def _path(root: Path) -> Path:
    return files.cache_dir("runs") / f"{files.checksum(str(root.resolve()))[:24]}.json"
