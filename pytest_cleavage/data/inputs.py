"""The text files behind a path: a file, a folder or a zip, plain or compressed."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from pytest_cleavage.core.errors import CleavageError

Text = AbstractContextManager[IO[str]]

#: The sets of slabs that ship with the package.
EMBEDDED = {name: Path(__file__).with_name(f"{name}.extxyz") for name in ("wide", "core")}
MOST_BYTES = 8 * 1024**3
XYZ = (".xyz", ".extxyz")
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


def kind(name: str | PurePath) -> str:
    """A file's suffix, less any for compression."""
    path = PurePath(str(name).lower())
    return PurePath(path.stem).suffix if path.suffix in OPENERS else path.suffix


def stem(path: Path) -> str:
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() in OPENERS else path.stem


def fingerprint(path: Path, kinds: Collection[str]) -> list[str]:
    """What identifies the contents of the files that `texts` would read."""
    hashes = []
    for file in _files(path, kinds):
        with _reading(str(file)), file.open("rb") as stream:
            hashes.append(hashlib.file_digest(stream, "sha256").hexdigest() + kind(file))
    return hashes


def texts(path: Path, kinds: Collection[str]) -> Iterator[tuple[str, Text]]:
    """For each file of those kinds, its name and its text, to be opened in a `with`."""
    for file in _files(path, kinds):
        if file.suffix.lower() != ".zip":
            yield str(file), open_text(file)
            continue
        with _reading(str(file)):
            archive = zipfile.ZipFile(file)
        with archive:
            members = [m for m in archive.infolist() if _wanted(PurePath(m.filename), kinds)]
            _check_size(file, sum(member.file_size for member in members), len(members), kinds)
            for member in sorted(members, key=lambda member: member.filename):
                name = f"{file}/{member.filename}"
                yield name, _decode(name, partial(archive.open, member))


def open_text(path: Path) -> Text:
    """Line ends are left as they are, and a failed read becomes a CleavageError."""
    return _decode(str(path), partial(path.open, "rb"))


@contextmanager
def _decode(name: str, open_bytes: Callable[[], Any]) -> Iterator[IO[str]]:
    with _reading(name), open_bytes() as raw:
        opener = OPENERS.get(PurePath(name.lower()).suffix)
        with io.TextIOWrapper(opener(raw) if opener else raw, "utf-8-sig", newline="") as text:
            yield text


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise CleavageError(f"{name} is not UTF-8 text: save it as UTF-8.") from error
    except _UNREADABLE as error:
        raise CleavageError(f"Cannot read {name}: {error}.") from error


def _wanted(relative: PurePath, kinds: Collection[str]) -> bool:
    hidden = any(part[0] == "." and part != ".." or part == "__MACOSX" for part in relative.parts)
    return kind(relative) in kinds and not hidden


def _files(path: Path, kinds: Collection[str]) -> list[Path]:
    if path.is_dir():
        found = [f for f in path.rglob("*") if _wanted(f.relative_to(path), kinds) and f.is_file()]
    elif path.is_file():
        found = [path] if kind(path) in (*kinds, ".zip") else []
    else:
        raise CleavageError(f"There is no file or folder {path}.")
    _check_size(path, sum(file.stat().st_size for file in found), len(found), kinds)
    return sorted(found)


def _check_size(path: Path, size: int, count: int, kinds: Collection[str]) -> None:
    if not count:
        raise CleavageError(f"{path} is not, and does not hold, a {' or '.join(kinds)} file.")
    if size > MOST_BYTES:
        raise CleavageError(f"{path} holds {size / 1024**3:.1f} GiB; the limit is 8 GiB.")
