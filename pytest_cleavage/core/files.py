"""The cache folder, and writes that leave either the old file or the whole new one."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from pytest_cleavage.core.errors import CleavageError

_PACKAGE = Path(__file__).resolve().parent.parent
#: The baselines that ship: inside the package in a wheel, and beside it in a checkout.
SHIPPED = (_PACKAGE if (_PACKAGE / "baselines").is_dir() else _PACKAGE.parent) / "baselines"


def cache_dir(*parts: str) -> Path:
    """A folder of the cache. It may be absent or read-only: only downloads need to write there."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pytest-cleavage")
    path = Path(os.environ.get("PYTEST_CLEAVAGE_CACHE") or default, *parts).expanduser().absolute()
    with suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
    return path


def writable_cache_dir(*parts: str) -> Path:
    path = cache_dir(*parts)
    if not os.access(path, os.W_OK):
        raise CleavageError(
            f"Cannot write to the cache folder {path}. "
            "Set PYTEST_CLEAVAGE_CACHE to a folder that you can write to."
        )
    return path


@contextmanager
def lock(name: str) -> Iterator[None]:
    """A lock shared by every process that uses this cache. A read-only cache needs none."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(FileLock(cache_dir("locks") / f"{checksum(name)[:24]}.lock"))
        yield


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
