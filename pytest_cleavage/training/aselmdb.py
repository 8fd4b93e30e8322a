"""ASE's LMDB databases, in which OMat24 comes: a compressed JSON object under each row's number.

ase-db-backends is not used: it lists every id in memory and searches that list for each row that
it writes, and it needs the drivers of two database servers.
"""

import functools
import itertools
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lmdb
import numpy as np
from ase.data import chemical_symbols

from pytest_cleavage.core.errors import CleavageError

SUFFIX = ".aselmdb"
#: In bytes, unpacked: some 200,000 atoms with their forces.
LARGEST_ROW = 32 << 20
_NOT_ROWS = (b"nextid", b"deleted_ids", b"metadata")
_STRUCTURE = {"numbers", "positions", "cell", "pbc", "forces", "stress", "data", "key_value_pairs"}
_ROWS_A_TRANSACTION = 1000


@dataclass(frozen=True)
class Row:
    """What the commands need of a row, under the names that a frame of extxyz has."""

    where: str
    fields: dict[str, Any]

    @functools.cached_property
    def info(self) -> dict[str, str]:
        """The calculator's results and the row's other values, by lower-case key."""
        return {
            key.lower(): str(value)
            for part in reversed(self._parts())
            for key, value in part.items()
            if key not in _STRUCTURE
        }

    def numbers(self) -> np.ndarray:
        numbers = self._array("numbers")
        if not len(numbers) or not 0 < numbers.min() <= numbers.max() < len(chemical_symbols):
            raise ValueError("its numbers are not those of elements")
        return numbers.astype(np.uint8)

    def cell(self) -> np.ndarray:
        return self._array("cell").reshape(3, 3)

    def changed(self, energies: Mapping[str, float], data: Mapping[str, float]) -> dict[str, Any]:
        """The fields with other energies, by lower-case key, and more `data`."""
        parts = self._parts()
        for wanted in energies:
            if sum(key.lower() == wanted for part in parts for key in part) > 1:
                raise CleavageError(f"{self.where}: the row gives {wanted} twice.")
        top, pairs, own = ({k: energies.get(k.lower(), v) for k, v in p.items()} for p in parts)
        return top | ({"key_value_pairs": pairs} if pairs else {}) | {"data": own | dict(data)}

    def _parts(self) -> list[dict[str, Any]]:
        inner = (self.fields.get(name) for name in ("key_value_pairs", "data"))
        return [self.fields, *(part if isinstance(part, dict) else {} for part in inner)]

    def _array(self, name: str) -> np.ndarray:
        # OMat24 has plain lists. ASE writes a shape, a type and the values.
        try:
            value = self.fields[name]
            listed = value["__ndarray__"][2] if isinstance(value, dict) else value
            return np.array(listed, dtype=float).ravel()
        except (LookupError, TypeError, OverflowError):
            raise ValueError(f"it has no array of {name}") from None


def rows(path: Path) -> Iterator[Row]:
    """In the order in which they were written."""
    with _opened(path) as source:
        for key, packed in _packed_rows(path, source):
            yield _row(path, key, packed)


def copy(path: Path, target: Path, change: Callable[[Row], dict[str, Any] | None]) -> None:
    """Copy a database with its ids and metadata, and with the fields that `change` gives a row."""
    with _opened(path) as source:

        def entries() -> Iterator[tuple[bytes, bytes]]:
            yield from ((key, value) for key in _NOT_ROWS if (value := source.get(key)))
            for key, packed in _packed_rows(path, source):
                if fields := change(_row(path, key, packed)):
                    packed = zlib.compress(json.dumps(fields, separators=(",", ":")).encode())
                yield key, packed

        _write(target, entries())


def _write(path: Path, entries: Iterator[tuple[bytes, bytes]]) -> None:
    with lmdb.open(str(path), subdir=False, lock=False, sync=False, mode=0o666) as database:
        while chunk := list(itertools.islice(entries, _ROWS_A_TRANSACTION)):
            # The map is address space, which a job may have little of, so it grows with the file.
            room = sum(2 * len(value) + 4 * database.stat()["psize"] for _, value in chunk)
            database.set_mapsize(_size(database) + room + (16 << 20))
            try:
                with database.begin(write=True) as transaction:
                    transaction.cursor().putmulti(chunk)
            except lmdb.Error as error:
                raise OSError(str(error)) from error


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with lmdb.open(str(path), subdir=False, readonly=True, lock=False) as database:
            if path.stat().st_size < _size(database):  # Reading past the end would be a bus error.
                raise CleavageError(f"{path} is cut short: download or copy it again.")
            with database.begin() as transaction:
                yield transaction
    except lmdb.Error as error:
        raise CleavageError(f"Cannot read {path} as an ASE database: {error}.") from error


def _size(database: Any) -> int:
    return (database.info()["last_pgno"] + 1) * database.stat()["psize"]


def _packed_rows(path: Path, source: Any) -> Iterator[tuple[bytes, bytes]]:
    left = source.stat()["entries"] - sum(source.get(key) is not None for key in _NOT_ROWS)
    if not left:
        raise CleavageError(f"{path} holds no frames.")
    deleted = _unpack(str(path), source.get(b"deleted_ids") or zlib.compress(b"[]"), list)
    # The keys are sorted as text, which would put row 10 before row 2.
    for number in range(1, left + len(deleted) + 1):
        key = str(number).encode()
        if packed := source.get(key):
            left -= 1
            yield key, packed
    if left:
        raise CleavageError(f"{path} is not an ASE database: its rows are not numbered from 1.")


def _row(path: Path, key: bytes, packed: bytes) -> Row:
    where = f"{path}, row {key.decode()}"
    return Row(where, _unpack(where, packed, dict))


def _unpack(where: str, packed: bytes, expected: type) -> Any:
    try:
        text = zlib.decompressobj().decompress(packed, LARGEST_ROW)
        if len(text) == LARGEST_ROW:
            raise CleavageError(f"{where} unpacks to over {LARGEST_ROW >> 20} MiB.")
        value = json.loads(text)
    except (zlib.error, ValueError, RecursionError):
        value = None
    if not isinstance(value, expected):
        raise CleavageError(f"{where} is not the compressed JSON that an ASE database holds.")
    return value
