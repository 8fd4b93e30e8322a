"""Opening the JSON files that this tool writes: baselines and results."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_cleavage.errors import CleavageError

FORMAT = 1


class Damaged(CleavageError):
    """The file is not as this tool wrote it."""


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")


@contextmanager
def reading(path: Path, what: str) -> Iterator[dict[str, Any]]:
    """Yield the file's object. A missing or ill-typed field in the block is the file's fault."""
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"), parse_constant=_refuse)
        if document["format"] > FORMAT:
            raise CleavageError(
                f"{path} has format {document['format']}, and this version reads up to {FORMAT}. "
                "Upgrade pytest-cleavage."
            )
        yield document
    except OSError as error:
        raise CleavageError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise Damaged(f"{path} is damaged or is not a {what} file: {cause}.") from error
