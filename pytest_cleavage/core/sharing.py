"""Work that every worker needs, divided among those of one machine."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Shared:
    #: Private to one session. A worker on another machine does not find it, and works alone.
    folder: Path | None = None
    #: All that the results depend on, as JSON values.
    about: tuple[object, ...] = ()

    def of(self, *more: object) -> Shared:
        return Shared(self.folder, (*self.about, *more))

    def map(self, compute: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """Do the jobs that no other worker has begun, and then wait for the rest."""
        if self.folder is None or not self.folder.is_dir():
            return list(map(compute, jobs))
        done: dict[int, Result] = {}
        for patience in (0, -1):
            for number in sorted(set(range(len(jobs))) - done.keys()):
                path = self.folder / files.checksum([self.about, number])
                # A worker that dies lets go of its lock, and the next one does the job.
                with suppress(Timeout), FileLock(path.with_suffix(".lock"), patience):
                    if path.exists():
                        done[number] = pickle.loads(path.read_bytes())
                        continue
                    done[number] = compute(jobs[number])
                    with suppress(CleavageError), files.replacing(path) as temporary:
                        temporary.write_bytes(pickle.dumps(done[number]))
        return [done[number] for number in range(len(jobs))]
