"""Opening the JSON files that this tool writes: baselines and results.

Each has a schema. A field that is added to one needs a default, so that older files still open.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from pytest_cleavage.core.errors import CleavageError


class Damaged(CleavageError):
    """The file is not as this tool wrote it."""


class _Header(msgspec.Struct):
    format: int


def load(path: Path, what: str) -> Any:
    with checking(path, what):
        try:
            return json.loads(path.read_text(encoding="utf-8-sig"), parse_constant=_refuse)
        except OSError as error:
            raise CleavageError(f"Cannot read {path}: {error.strerror}.") from error


def check_format(path: Path, document: Any, newest: int) -> None:
    if (stated := msgspec.convert(document, _Header).format) > newest:
        raise CleavageError(
            f"{path} has format {stated}, and this version reads up to {newest}. "
            "Upgrade pytest-cleavage."
        )


@contextmanager
def checking(path: Path, what: str) -> Iterator[None]:
    """A ValueError in the block, such as a schema's, is the file's fault."""
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise Damaged(f"{path} is damaged or is not a {what} file: {error}.") from error


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
