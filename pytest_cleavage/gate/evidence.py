"""Write the structures that show a failure, ready for a bug report."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ase import Atoms

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.finding import Finding
from pytest_cleavage.results.run import Measured

#: Under the rootdir, where the structures that show a failure go.
FOLDER = "cleavage-failures"


def write(model: str, measured: Measured, failures: Sequence[Finding], root: Path) -> Iterator[str]:
    """Yields lines that say where they are."""
    for name, meaning, text in _texts(model, measured, failures):
        path = root / FOLDER / re.sub(r"[^\w.+=-]", "_", f"{model}-{name}.extxyz")
        with suppress(CleavageError):
            files.write_text(path, text)
            files.write_text(path.with_name(".gitignore"), "*\n")
            yield f"{meaning}: {path.relative_to(root)}"


def _texts(
    model: str, measured: Measured, failures: Sequence[Finding]
) -> Iterator[tuple[str, str, str]]:
    named = {(each.what, each.subject) for each in failures}
    for outcome in measured.contract:
        if outcome.frames and (outcome.check, outcome.case) in named:
            from ase.io.extxyz import write_extxyz  # Slow to import.

            info = {"model": model, "case": outcome.name, "found": outcome.text}
            frames = [Atoms(**vars(frame), info=info) for frame in outcome.frames]
            write_extxyz(text := io.StringIO(), frames)
            yield outcome.check, f"structures that show {outcome.check}", text.getvalue()
    for row in dict.fromkeys(each.subject or "" for each in failures):
        if (trajectory := measured.trajectories.get(row)) and trajectory.frames:
            yield row, f"the frames that led to it, in {row}", trajectory.frames
