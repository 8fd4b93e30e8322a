"""A fully periodic structure: cheap to make, to store and to send to a model process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols


@dataclass(frozen=True, eq=False, slots=True)
class Structure:
    numbers: np.ndarray
    positions: np.ndarray
    cell: np.ndarray

    @classmethod
    def of(cls, atoms: Atoms) -> Structure:
        return cls(atoms.numbers.copy(), atoms.positions.copy(), atoms.cell.array.copy())

    def atoms(self) -> Atoms:
        return Atoms(numbers=self.numbers, positions=self.positions, cell=self.cell, pbc=True)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def volume(self) -> float:
        return abs(float(np.linalg.det(self.cell)))

    @property
    def fractional(self) -> np.ndarray:
        return self.positions @ np.linalg.inv(self.cell)

    @property
    def elements(self) -> set[str]:
        return {chemical_symbols[number] for number in set(self.numbers.tolist())}

    def to_bytes(self) -> tuple[bytes, bytes, bytes]:
        return (
            self.numbers.astype("u1").tobytes(),
            self.positions.astype("<f8").tobytes(),
            self.cell.astype("<f8").tobytes(),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled arrays do not cross between NumPy 1 and 2, and a model may have either.
        return _from_bytes, self.to_bytes()


def _from_bytes(numbers: bytes, positions: bytes, cell: bytes) -> Structure:
    return Structure(
        np.frombuffer(numbers, "u1"),
        np.frombuffer(positions, "<f8").reshape(-1, 3),
        np.frombuffer(cell, "<f8").reshape(3, 3),
    )
