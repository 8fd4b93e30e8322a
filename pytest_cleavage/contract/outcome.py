"""What one case of the contract found. It crosses from the model's process in built-in types."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ase import Atoms

#: For each check, the largest error with which a case holds.
LIMITS = {
    "invariance": 0.002,
    "state": 0.002,
    "properties": 0.002,
    "gradient": 0.02,
    "jump": 0.004,
    "fragments": 0.002,
    "holes": 0.25,
}
#: An error may grow to this many times the baseline's, if that is more than its limit.
MOST_GROWTH = 4


@dataclass(frozen=True)
class Frame:
    numbers: list[int]
    positions: list[list[float]]
    cell: list[list[float]]
    pbc: list[bool]

    @classmethod
    def of(cls, atoms: Atoms) -> Frame:
        arrays = atoms.numbers, atoms.positions, atoms.cell.array, atoms.pbc
        return cls(*(array.tolist() for array in arrays))


@dataclass(frozen=True)
class Outcome:
    check: str
    case: str
    #: None if the calculator gave no usable answer.
    error: float | None
    #: What was seen, with both numbers.
    text: str = ""
    #: The structures that show it, if it is broken.
    frames: list[Frame] = field(default_factory=list)

    @classmethod
    def of(
        cls, check: str, case: str, error: float, text: str, frames: Sequence[Atoms] = ()
    ) -> Outcome:
        size = float(f"{error:.2g}") if math.isfinite(error) else None
        if size is not None and size <= LIMITS[check]:
            return cls(check, case, round(size, 5), text)
        return cls(check, case, size, text, [Frame.of(atoms) for atoms in frames])

    @property
    def name(self) -> str:
        return f"{self.check}: {self.case}"

    @property
    def size(self) -> float:
        return math.inf if self.error is None else self.error

    @property
    def holds(self) -> bool:
        return self.size <= LIMITS[self.check]
