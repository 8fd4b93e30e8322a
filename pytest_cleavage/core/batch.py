"""Many structures as flat arrays, which may be mapped from disk or sent to a model process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_cleavage.core.structure import Structure

_DTYPES = {"numbers": "u1", "positions": "<f8", "cells": "<f8", "starts": "<i8", "fixed": "?"}


@dataclass(frozen=True, eq=False)
class Batch:
    numbers: np.ndarray  # of every atom
    positions: np.ndarray
    cells: np.ndarray  # of every structure
    #: The first atom of each structure, and then the number of atoms.
    starts: np.ndarray
    #: As for a structure, but with no rows if every atom is free.
    fixed: np.ndarray

    @classmethod
    def of(cls, structures: Sequence[Structure]) -> Batch:
        fixed = [np.zeros((0, 3), bool)]
        if any(each.fixed is not None for each in structures):
            fixed = [
                np.zeros((len(s), 3), bool) if s.fixed is None else s.fixed for s in structures
            ]
        return cls(
            np.concatenate([structure.numbers for structure in structures]).astype(np.uint8),
            np.concatenate([structure.positions for structure in structures]),
            np.array([structure.cell for structure in structures]),
            np.cumsum([0, *map(len, structures)]),
            np.concatenate(fixed),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> Batch:
        return cls(*(arrays[f"{prefix}_{name}"] for name in _DTYPES))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}_{name}": getattr(self, name) for name in _DTYPES}

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: int) -> Structure:
        atoms = slice(self.starts[index], self.starts[index + 1])
        fixed = self.fixed[atoms] if len(self.fixed) and self.fixed[atoms].any() else None
        return Structure(self.numbers[atoms], self.positions[atoms], self.cells[index], fixed)

    def __iter__(self) -> Iterator[Structure]:
        return map(self.__getitem__, range(len(self)))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    def to_bytes(self) -> bytes:
        return b"".join(self.__reduce__()[1])

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled arrays do not cross between NumPy 1 and 2, and a model may have either.
        return _from_bytes, tuple(getattr(self, n).astype(t).tobytes() for n, t in _DTYPES.items())


def _from_bytes(*parts: bytes) -> Batch:
    numbers, positions, cells, starts, fixed = (
        np.frombuffer(part, dtype).copy()  # Compiled neighbour lists refuse read-only arrays.
        for part, dtype in zip(parts, _DTYPES.values(), strict=True)
    )
    positions, fixed = positions.reshape(-1, 3), fixed.reshape(-1, 3)
    return Batch(numbers, positions, cells.reshape(-1, 3, 3), starts, fixed)
