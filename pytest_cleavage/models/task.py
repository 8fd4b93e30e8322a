"""What is asked of a model, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_cleavage.models.spec import SHORTCUTS


@dataclass(frozen=True)
class Task:
    #: Forces and stress as well as energies.
    forces: bool = False
    #: Becomes each structure's `atoms.info`.
    info: Mapping[str, Any] = field(default_factory=dict)
    #: The output's seconds are to be compared with another run's; see `stopwatch`.
    timed: bool = False

    @property
    def shortcuts(self) -> frozenset[str]:
        """Those that cannot change the answer. Forces belong to the atoms as they are stored."""
        return frozenset() if self.forces else SHORTCUTS


ENERGIES, FORCES, TIMED = Task(), Task(forces=True), Task(timed=True)


class Properties(NamedTuple):
    """Of one structure, in built-in types: arrays do not cross between NumPy 1 and 2."""

    energy: float  # eV
    forces: list[list[float]] | None = None  # eV/Å
    stress: list[float] | None = None  # eV/Å³, in Voigt order
    #: Why there are no forces or no stress, if they were asked for.
    why_missing: str = ""


class Output(NamedTuple):
    properties: list[Properties]
    #: For the whole batch, less any compilation.
    seconds: float

    @property
    def energies(self) -> list[float]:
        return [each.energy for each in self.properties]
