"""The cache folder, and writes that leave either the old file or the whole new one."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from pytest_cleavage.errors import CleavageError


def cache_dir(*parts: str) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pytest-cleavage")
    path = Path(os.environ.get("PYTEST_CLEAVAGE_CACHE") or default, *parts).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CleavageError(
            f"Cannot make the cache folder {path}: {error.strerror}. "
            "Set PYTEST_CLEAVAGE_CACHE to a folder that you can write to."
        ) from error
    return path


def lock(name: str) -> FileLock:
    """A lock shared by every process that uses this cache."""
    return FileLock(cache_dir("locks") / f"{checksum(name)[:24]}.lock")


def checksum(value: Any) -> str:
    """SHA-256 of a JSON value, whatever its key order and layout."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if all goes well."""
    target = path.resolve()
    if path.exists() and not target.is_file():  # Such as /dev/stdout, which must not be replaced.
        if target.is_dir():
            raise CleavageError(f"Cannot write {path}: it is a folder.")
        yield path
        return
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise CleavageError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
