"""Forces and stress are the energy's derivatives.

The change in energy over a step is compared with the mean of the slopes at its ends. That is as
exact as a central difference, and takes half the calls.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from ase import Atoms

from pytest_cleavage.contract import structures
from pytest_cleavage.contract.outcome import LIMITS, Outcome
from pytest_cleavage.contract.subject import UNITS, Answer, Subject

_STEP, _STRAIN_STEP = 0.006, 0.002  # The first is in Å.
#: A rough model needs a shorter step, or one that crosses no cutoff. A wrong derivative is as
#: wrong with any.
_RETRIES = (1, -1 / 3, 1 / 10)
_COMPONENTS = {"xx": (0, 0), "yy": (1, 1), "zz": (2, 2), "yz": (1, 2), "xz": (0, 2), "xy": (0, 1)}


class _Path(NamedTuple):
    """A way to change a structure, by a number that is zero at its start."""

    label: str
    at: Callable[[float], Atoms]
    step: float
    #: The energy's slope along it, as an answer states it.
    slope: Callable[[Answer], float]
    #: A slope of 1 in the quantity's own unit and sign, and the quantity's usual size in that unit.
    unit: float
    size: float


def crystal(kind: str, subject: Subject) -> Iterator[Outcome]:
    start = subject.ask(structures.rattled(kind, subject.elements))
    for quantity, paths in (("forces", _moves), ("stress", _strains)):
        yield from _worst(
            subject, f"the {quantity} of the {kind} crystal", quantity, start, paths(start)
        )


def short_bonds(subject: Subject) -> Iterator[Outcome]:
    """Terms such as ZBL act only here."""
    pair = structures.ideal("ionic", subject.elements).symbols
    atoms = structures.apart([structures.dimer(pair, 0.5)])
    start = subject.ask(atoms)
    paths = itertools.islice(_moves(start), 1)
    yield from _worst(subject, "the forces of a short bond", "forces", start, paths)


def _moves(start: Answer) -> Iterator[_Path]:
    forces = start.values["forces"]
    random = np.random.RandomState(0).normal(size=(2, *forces.shape))
    random -= random.mean(axis=1, keepdims=True)
    # Along the forces, an error of scale is not diluted. Across them, any other error shows.
    directions = {"in its own direction": (forces + 1e-6 * random[0], (forces**2).sum() ** 0.5)}
    directions |= {
        f"in the random direction {n}": (d, forces.std()) for n, d in enumerate(random, 1)
    }
    for label, (direction, size) in directions.items():
        yield _move(start.atoms, label, direction / np.linalg.norm(direction), max(size, 0.05))


def _move(atoms: Atoms, label: str, direction: np.ndarray, size: float) -> _Path:
    def at(length: float) -> Atoms:
        moved = atoms.copy()
        moved.positions += length * direction
        return moved

    def slope(answer: Answer) -> float:
        return -(answer.values["forces"] * direction).sum()

    return _Path(f"the force {label}", at, _STEP, slope, -1, size)


def _strains(start: Answer) -> Iterator[_Path]:
    size = max((start.values["stress"] ** 2).mean() ** 0.5, 0.002)
    for name, (row, column) in _COMPONENTS.items():
        strain = np.zeros((3, 3))
        strain[row, column] = 1
        yield _strain(start.atoms, f"the stress {name}", (strain + strain.T) / 2, size)


def _strain(atoms: Atoms, label: str, strain: np.ndarray, size: float) -> _Path:
    def at(amount: float) -> Atoms:
        strained = atoms.copy()
        strained.set_cell(atoms.cell @ (np.eye(3) + amount * strain), scale_atoms=True)
        return strained

    def slope(answer: Answer) -> float:
        rate = np.linalg.solve(answer.atoms.cell.array, atoms.cell.array) @ strain
        return (answer.values["stress"] * rate).sum() * answer.atoms.cell.volume

    return _Path(label, at, _STRAIN_STEP, slope, atoms.cell.volume, size)


def _worst(
    subject: Subject, case: str, quantity: str, start: Answer, paths: Iterator[_Path]
) -> Iterator[Outcome]:
    if quantity in start.values:
        found = [_mismatch(subject, quantity, start, path) for path in paths]
        yield Outcome.of("gradient", case, *max(found, key=lambda each: each[0]))
    elif subject.owes(quantity):
        why = f"no {quantity} ({start.problems[quantity]})"
        yield Outcome.of("gradient", case, math.inf, why, [start.atoms])


def _mismatch(
    subject: Subject, quantity: str, start: Answer, path: _Path
) -> tuple[float, str, list[Atoms]]:
    found: list[tuple[float, str, list[Atoms]]] = []
    for step in (path.step * factor for factor in _RETRIES):
        noise = subject.rounding * abs(start.values["energy"] / step / path.unit)
        if found and (found[-1][0] < LIMITS["gradient"] / 2 or noise > path.size / 100):
            break
        end = subject.ask(path.at(step))
        if quantity in end.problems:
            return math.inf, f"no {quantity} ({end.problems[quantity]})", [end.atoms]
        stated = (path.slope(start) + path.slope(end)) / 2 / path.unit
        measured = (end.values["energy"] - start.values["energy"]) / step / path.unit
        error = max(abs(measured - stated) - noise, 0) / max(path.size, abs(measured))
        text = f"{path.label} is {stated:.4g} {UNITS[quantity]}, and {measured:.4g} by the energy"
        found.append((error, text, [start.atoms, end.atoms]))
    return min(found, key=lambda each: each[0])
