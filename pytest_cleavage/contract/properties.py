"""Every property that a calculator declares is there, finite, well shaped and consistent."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from ase import Atoms

from pytest_cleavage.contract import structures
from pytest_cleavage.contract.invariance import ORDER
from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.contract.subject import Subject
from pytest_cleavage.core.errors import CleavageError

_N = len(ORDER)
#: The shapes that ASE takes.
_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "energy": [()],
    "free_energy": [()],
    "energies": [(_N,)],
    "forces": [(_N, 3)],
    "stress": [(6,), (3, 3)],
    "stresses": [(_N, 6), (_N, 3, 3)],
    "charges": [(_N,)],
    "magmoms": [(_N,), (_N, 3)],
    "magmom": [(), (3,)],
    "dipole": [(3,)],
}
#: Each adds up to another property, and is held to a share of this size.
_TOTALS = {
    "free_energy": ("energy", 0.1 * _N),
    "energies": ("energy", 0.1 * _N),
    "stresses": ("stress", 0.05),
    "magmoms": ("magmom", 1.0),
}
_PER_ATOM = ("energies", "stresses", "charges", "magmoms")


def declared(subject: Subject) -> Iterator[Outcome]:
    atoms = structures.rattled("covalent", subject.elements)
    found, reordered = _all_of(subject, atoms), None
    for name, value in found.items():
        problem = value if isinstance(value, str) else ""
        if not problem and value.shape not in _SHAPES.get(name, [value.shape]):
            problem = f"its shape is {value.shape}, and should be {_SHAPES[name][0]}"
        yield Outcome.of("properties", name, math.inf if problem else 0, problem, [atoms])
        if problem:
            continue
        total, size = _TOTALS.get(name, ("", 0))
        if isinstance(whole := found.get(total), np.ndarray):
            summed = value.sum(axis=0) if name in _PER_ATOM else value
            case = f"{name} against {total}"
            yield _agreement(subject, case, _voigt(summed), _voigt(whole), size, [atoms])
        if name in _PER_ATOM:
            reordered = reordered or _all_of(subject, atoms[ORDER])
            case, frames = f"{name} with the atoms in another order", [atoms[ORDER], atoms]
            yield _agreement(subject, case, reordered[name], value[ORDER], 1.0, frames)


def _all_of(subject: Subject, atoms: Atoms) -> dict[str, Any]:
    calculator, atoms = subject.adapter.calculator, atoms.copy()
    subject.attempt(lambda: subject.adapter.plain(atoms))

    def get(name: str) -> Any:
        value = calculator.get_property(name, atoms)
        if name in _SHAPES and not isinstance(value, (float, int, np.generic, np.ndarray)):
            raise CleavageError(f"it is a {type(value).__name__}, and ASE expects NumPy's types")
        return value

    return {
        str(name): subject.attempt(functools.partial(get, name))
        for name in list(getattr(calculator, "implemented_properties", ()))
    }


def _voigt(value: np.ndarray) -> np.ndarray:
    return value.flat[[0, 4, 8, 5, 2, 1]] if value.shape == (3, 3) else value.ravel()


def _agreement(
    subject: Subject, case: str, got: Any, wanted: np.ndarray, size: float, frames: list[Atoms]
) -> Outcome:
    if np.size(got) != wanted.size or isinstance(got, str):
        return Outcome.of("properties", case, math.inf, f"it gives {got}, for {wanted}", frames)
    apart = abs(got - wanted).ravel() - subject.rounding * abs(wanted).max()
    worst = apart.argmax()
    text = f"it gives {got.flat[worst]:.6g}, and should give {wanted.flat[worst]:.6g}"
    return Outcome.of("properties", case, max(apart[worst], 0) / size, text, frames)
