"""Finished shards, saved as they come so that a killed run can be resumed."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.results.run import Measured, Run

#: For each shard, by the checksum of its rows' ids, the pieces that earlier runs finished.
Saved = dict[str, list[Measured]]


class _Entry(msgspec.Struct):
    about: dict[str, str | int | None]
    shard: str
    piece: Measured


class Journal:
    """Each run appends to a file of its own, so a new start or a second run destroys nothing."""

    def __init__(self, root: Path, run: Run) -> None:
        key = [str(root.resolve()), run.suite_name, run.table.name, run.model, run.part]
        self._folder = files.cache_dir("journals")
        self._prefix = files.checksum(key)[:24]
        self._path = self._folder / f"{self._prefix}-{time.time_ns()}-{os.getpid()}.jsonl"
        self._about: dict[str, str | int | None] = {
            "data": f"{run.table.digest} {run.table.terms_digest}",
            "settings (the sample)": run.sample,
        }
        self._title = run.title

    def add(self, shard: str, piece: Measured) -> None:
        line = msgspec.json.encode(_Entry(self._about, shard, piece))
        with suppress(OSError), self._path.open("ab") as journal:
            journal.write(line + b"\n")  # On a full disk the run goes on, and resumes from less.

    def saved(self) -> Saved:
        found: Saved = {}
        differences: set[str] = set()
        for path in sorted(self._folder.glob(f"{self._prefix}-*"), reverse=True):
            for line in path.read_bytes().splitlines():
                try:
                    entry = msgspec.json.decode(line, type=_Entry)
                except ValueError:
                    continue  # The line that was being written at the kill.
                if entry.about == self._about:
                    found.setdefault(entry.shard, []).append(entry.piece)
                differences |= {k for k, v in self._about.items() if entry.about.get(k) != v}
        if differences and not found:
            raise CleavageError(refusal(self._title, sorted(differences)))
        return found

    def clear(self) -> None:
        for path in self._folder.glob(f"{self._prefix}-*"):
            with suppress(OSError):
                path.unlink()


def refusal(title: str, differences: list[str]) -> str:
    return (
        f"Cannot resume {title}: the saved shards differ from this run in "
        f"{', '.join(differences)}. Run without --cleavage-resume."
    )
