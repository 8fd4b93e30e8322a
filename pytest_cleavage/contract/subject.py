"""The calculator that is examined: asking it, and holding one answer against another."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ase import Atoms
from ase.stress import voigt_6_to_full_3x3_stress

from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.errors import OutOfMemory, classify, one_line

UNITS = {"energy": "eV", "forces": "eV/Å", "stress": "eV/Å³"}


@dataclass
class Answer:
    atoms: Atoms
    #: By quantity. The stress is a matrix.
    values: dict[str, Any] = field(default_factory=dict)
    #: Why each of the others is absent.
    problems: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Subject:
    adapter: Adapter
    on_progress: Callable[[], None]
    elements: Sequence[str]
    #: The share of an energy that the order of a sum may change.
    rounding: float

    def ask(self, atoms: Atoms) -> Answer:
        """With nothing left in ASE's cache, and on a copy."""
        answer = self.ask_in_place(atoms.copy(), UNITS, self.adapter.plain)
        answer.atoms = atoms.copy()
        return answer

    def ask_in_place(
        self, atoms: Atoms, order: Iterable[str] = UNITS, energy: Any = Atoms.get_potential_energy
    ) -> Answer:
        """As a user would, with whatever the calculator remembers."""
        answer, atoms.calc = Answer(atoms.copy()), self.adapter.calculator
        getters = {
            "energy": lambda: np.reshape(energy(atoms), ()),
            "forces": lambda: _shaped(self.adapter.forces(atoms), (len(atoms), 3)),
            "stress": lambda: voigt_6_to_full_3x3_stress(np.reshape(self.adapter.stress(atoms), 6)),
        }
        for quantity in order:
            if "energy" in answer.problems:
                answer.problems[quantity] = answer.problems["energy"]
            elif isinstance(value := self.attempt(getters[quantity]), str):
                answer.problems[quantity] = value
            else:
                answer.values[quantity] = value
        return answer

    def owes(self, quantity: str) -> bool:
        declared = getattr(self.adapter.calculator, "implemented_properties", ())
        return quantity == "energy" or quantity in declared

    def attempt(self, get: Callable[[], Any]) -> Any:
        """A finite array, or the reason that there is none."""
        self.on_progress()
        try:
            value = np.array(get(), dtype=float)
        except Exception as error:
            problem = classify(error)
            if problem.needs_restart:
                raise
            if isinstance(problem, OutOfMemory):
                self.adapter.free_memory()
            return one_line(str(problem))[:200]
        return value if (abs(value) < 1e100).all() else "NaN or infinity"

    def compare(self, check: str, case: str, got: Answer, wanted: Answer) -> Iterator[Outcome]:
        """The stress is a case of its own, since many calculators err in it alone."""
        frames = got.atoms, wanted.atoms
        errors = {name: self._error(name, got, value) for name, value in wanted.values.items()}
        for name in filter(self.owes, wanted.problems):
            errors[name] = math.inf, f"no {name} to compare with ({wanted.problems[name]})"
        if (stress := errors.pop("stress", None)) and got.atoms.cell.rank == 3:
            yield Outcome.of(check, f"{case} (stress)", *stress, frames)
        yield Outcome.of(check, case, *max(errors.values(), key=lambda each: each[0]), frames)

    def _error(self, quantity: str, got: Answer, wanted: np.ndarray) -> tuple[float, str]:
        """The largest difference as a fraction of the quantity's usual size, and in words."""
        if quantity in got.problems:
            return math.inf, f"no {quantity} ({got.problems[quantity]})"
        values, count, largest = got.values[quantity], len(got.atoms), abs(wanted).max()
        worst = np.unravel_index(abs(values - wanted).argmax(), wanted.shape)
        apart, axes = abs(values - wanted)[worst], ["xyz"[index % 3] for index in worst]
        if quantity == "energy":
            error, what = max(apart - self.rounding * largest, 0) / (0.1 * count), "energy"
        elif quantity == "forces":
            error, what = apart / (1 + largest), f"force on atom {worst[0]} along {axes[1]}"
        else:
            error = apart / (count / (got.atoms.cell.volume or 1) + largest)
            what = f"stress {''.join(axes)}"
        found, right = (f"{each[worst] + 0:.6g}" for each in (values, wanted))
        return error, f"the {what} is {found} {UNITS[quantity]}, and should be {right}"


def _shaped(value: Any, shape: tuple[int, ...]) -> Any:
    if np.shape(value) != shape:
        raise CleavageError(f"the shape is {np.shape(value)}, and should be {shape}")
    return value
