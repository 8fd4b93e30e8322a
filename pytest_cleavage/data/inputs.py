"""The text files behind a path: a file, a folder or a zip, plain or compressed."""

import bz2
import gzip
import hashlib
import io
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import folders
from pytest_cleavage.data.bounded import bounded

Text = AbstractContextManager[IO[str]]

#: The sets of slabs that ship with the package.
EMBEDDED = {name: Path(__file__).with_name(f"{name}.extxyz") for name in ("wide", "core")}
MOST_BYTES = 8 * 1024**3
MOST_FILES = 1_000_000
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
    for file in files(path, kinds):
        with reading(str(file)), file.open("rb") as stream:
            hashes.append(hashlib.file_digest(stream, "sha256").hexdigest() + kind(file))
    return hashes


def texts(
    path: Path, kinds: Collection[str], most_bytes: float = MOST_BYTES
) -> Iterator[tuple[str, Text]]:
    """For each file of those kinds, its name and its text, to be opened in a `with`."""
    for file in files(path, kinds, most_bytes):
        if file.suffix.lower() != ".zip":
            yield str(file), open_text(file, most_bytes)
            continue
        with open_zip(file) as archive:
            for member in members(archive, kinds, most_bytes):
                yield f"{file}/{member.filename}", open_member(archive, member, most_bytes)


def files(path: Path, kinds: Collection[str], most_bytes: float = MOST_BYTES) -> list[Path]:
    """A folder's files of those kinds, or else the one file, which may also be a zip."""
    with reading(str(path)):
        if path.is_dir():
            found = [file for file in folders.walk(path) if kind(file) in kinds]
        elif path.is_file():
            found = [path] if kind(path) in (*kinds, ".zip") else []
        else:
            raise CleavageError(f"There is no file or folder {path}.")
        _check_sizes(str(path), [file.stat().st_size for file in found], kinds, most_bytes)
    return sorted(found)


def members(
    archive: zipfile.ZipFile, kinds: Collection[str], most_bytes: float = MOST_BYTES
) -> list[zipfile.ZipInfo]:
    """A zip's files of those kinds."""
    found = [
        member
        for member in archive.infolist()
        if kind(member.filename) in kinds
        and not member.is_dir()
        and not any(map(folders.is_hidden, PurePath(member.filename).parts))
    ]
    _check_sizes(str(archive.filename), [member.file_size for member in found], kinds, most_bytes)
    return sorted(found, key=lambda member: member.filename)


def open_zip(path: Path) -> zipfile.ZipFile:
    with reading(str(path)):
        return zipfile.ZipFile(path)


def open_text(path: Path, most_bytes: float = math.inf) -> Text:
    """Line ends are left as they are, and a failed read becomes a CleavageError."""
    return _decode(str(path), partial(path.open, "rb"), most_bytes)


def open_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, most_bytes: float = math.inf
) -> Text:
    name = f"{archive.filename}/{member.filename}"
    return _decode(name, partial(member_bytes, archive, member), most_bytes)


def member_bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError as error:  # It is encrypted, or packed in a way that Python lacks.
        raise CleavageError(f"Cannot read {archive.filename}: {error}.") from error


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failed read into a CleavageError."""
    try:
        yield
    except UnicodeError as error:
        raise CleavageError(f"{name} is not UTF-8 text: save it as UTF-8.") from error
    except MemoryError:
        raise CleavageError(f"Cannot read {name}: there is too little memory.") from None
    except _UNREADABLE as error:
        raise CleavageError(f"Cannot read {name}: {error}.") from error


@contextmanager
def _decode(name: str, open_bytes: Callable[[], Any], most_bytes: float) -> Iterator[IO[str]]:
    with reading(name), open_bytes() as raw:
        opener = OPENERS.get(PurePath(name.lower()).suffix)
        stream = bounded(name, opener(raw) if opener else raw, kind(name) != ".json", most_bytes)
        with io.TextIOWrapper(stream, "utf-8-sig", newline="") as text:
            yield text


def _check_sizes(name: str, sizes: list[int], kinds: Collection[str], most_bytes: float) -> None:
    if not sizes:
        raise CleavageError(f"{name} is not, and does not hold, a {' or '.join(kinds)} file.")
    if len(sizes) > MOST_FILES:
        raise CleavageError(f"{name} holds {len(sizes):,} files; the limit is {MOST_FILES:,}.")
    if sum(sizes) > most_bytes:
        size, most = sum(sizes) / 1024**3, most_bytes / 1024**3
        raise CleavageError(f"{name} holds {size:.1f} GiB; the limit is {most:g} GiB.")
