"""What is asked of a model, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_cleavage.models.spec import BATCH, SHORTCUTS


@dataclass(frozen=True)
class Task:
    #: Forces and stress as well as energies.
    forces: bool = False
    #: Becomes each structure's `atoms.info`.
    info: Mapping[str, Any] = field(default_factory=dict)
    #: The output's seconds are to be compared with another run's; see `stopwatch`.
    timed: bool = False
    #: Relax the atoms, in at most this many steps.
    relax: int | None = None
    #: On the fast path, use the second adapter; see `spec.SPEED_UPS`.
    sped_up: bool = False

    @property
    def shortcuts(self) -> frozenset[str]:
        """Those that cannot change the answer. Forces belong to the atoms as they are stored."""
        if self.relax is not None:
            return frozenset({BATCH})
        return frozenset() if self.forces else SHORTCUTS


ENERGIES, FORCES, RELAX = Task(), Task(forces=True), Task(relax=300)
UNCONVERGED = "did not converge"


class Relaxed(NamedTuple):
    energy: float
    positions: list[list[float]]
    steps: int
    #: Such as "collapsed", if it did not end in a minimum.
    trouble: str


class Properties(NamedTuple):
    """Of one structure, in built-in types: arrays do not cross between NumPy 1 and 2."""

    energy: float  # eV
    forces: list[list[float]] | None = None  # eV/Å
    stress: list[float] | None = None  # eV/Å³, in Voigt order
    #: Why there are no forces or no stress, if they were asked for.
    why_missing: str = ""
    #: After a relaxation. `energy` is then that of its start, and `forces` are those of its end.
    relaxed: Relaxed | None = None


class Output(NamedTuple):
    properties: list[Properties]
    #: For the whole batch, less any compilation.
    seconds: float
    #: The bytes of GPU memory that it took, if that was measured.
    memory: int | None = None

    @property
    def energies(self) -> list[float]:
        return [each.energy for each in self.properties]
