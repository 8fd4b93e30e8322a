"""Where the training-set commands write."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import inputs
from pytest_cleavage.training.frames import KINDS


def check_target(target: Path | None, sources: Iterable[Path | None], force: bool) -> None:
    """Refuse, before any work is done, to write over an input or, unasked, any other file."""
    if target is None or not target.is_file():
        return
    for source in filter(None, sources):
        read = inputs.files(source, KINDS, math.inf) if source.is_dir() else [source]
        if any(map(target.samefile, read)):
            raise CleavageError(f"{target} is an input, which is never overwritten.")
    if not force:
        raise CleavageError(f"{target} exists. Name another file, or replace it with --force.")


def write_json(path: Path, value: object) -> None:
    files.write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")
