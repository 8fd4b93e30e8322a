"""Write results in each form that was asked for."""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError

if TYPE_CHECKING:
    from pytest_cleavage.results import Results

KINDS = ("json", "csv", "markdown", "html")


def write(results: Results, paths: Mapping[str, Path | None]) -> None:
    for kind in KINDS:
        path = paths.get(kind)
        if path and kind == "json":
            files.write_text(path, results.to_json())
        elif path:  # Imported only when asked for: the HTML report's libraries are slow to load.
            module = importlib.import_module(f"{__package__}.{kind}")
            files.write_text(path, module.render(results.runs))


def check_distinct(paths: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Refuse to write over a file that is read, or one output over another."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, map(paths.get, KINDS)):
        if path.resolve() in taken:
            raise CleavageError(f"{path} is also an input or another output: choose another path.")
        taken.add(path.resolve())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for kind in KINDS:
        parser.add_argument(f"--{kind}", type=Path, metavar="PATH", help=f"write {kind} there")
