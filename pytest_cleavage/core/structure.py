"""A fully periodic structure, far cheaper to make than ASE's Atoms."""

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
    #: For each atom and Cartesian axis, whether a relaxation must leave it. None if all are free.
    fixed: np.ndarray | None = None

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
    def smallest_face(self) -> float:
        """In Å². It is a slab's surface, unless the slab is wider than it is high."""
        faces = np.cross(self.cell, np.roll(self.cell, 1, axis=0))
        return float(np.linalg.norm(faces, axis=1).min())

    @property
    def fractional(self) -> np.ndarray:
        return self.positions @ np.linalg.inv(self.cell)

    @property
    def elements(self) -> set[str]:
        return {chemical_symbols[number] for number in set(self.numbers.tolist())}

    def __reduce__(self) -> tuple[Any, ...]:
        return Structure.from_bytes, self.to_bytes()  # Several times quicker than its arrays.

    @staticmethod
    def from_bytes(numbers: bytes, positions: bytes, cell: bytes, fixed: bytes) -> Structure:
        vectors = (np.frombuffer(part, "<f8").reshape(-1, 3).copy() for part in (positions, cell))
        mask = np.frombuffer(fixed, bool).reshape(-1, 3) if fixed else None
        return Structure(np.frombuffer(numbers, "u1").copy(), next(vectors), next(vectors), mask)

    def to_bytes(self) -> tuple[bytes, bytes, bytes, bytes]:
        return (
            self.numbers.astype("u1").tobytes(),
            self.positions.astype("<f8").tobytes(),
            self.cell.astype("<f8").tobytes(),
            b"" if self.fixed is None else self.fixed.astype(bool).tobytes(),
        )
