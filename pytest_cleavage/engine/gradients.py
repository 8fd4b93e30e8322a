"""Whether a model's forces and stress are the derivatives of its energy."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from ase.stress import voigt_6_to_full_3x3_stress

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine.batching import Answer
from pytest_cleavage.models.task import ENERGIES, FORCES, Task

#: The largest relative mismatch that the finite difference's own error explains.
TOLERANCE = 0.02

_RATTLE, _STEP = 0.06, 0.005  # Å
_COMPRESSION, _STRAIN_STEP = 0.03, 0.002
_STRAIN = np.array([[1.0, 0.3, -0.1], [0.3, 0.8, 0.2], [-0.1, 0.2, 1.2]])

Calculate = Callable[[Task, Sequence[Structure]], list[Answer]]


def mismatches(
    slab: Structure, bulk: Structure, calculate: Calculate, rounding: float
) -> dict[str, float]:
    """For `forces` and `stress`, the mismatch with a central difference, as a fraction.

    Each is taken away from equilibrium, where the derivative is large. One that the model does not
    give is left out.
    """
    rattle = np.random.RandomState(0).normal(size=slab.positions.shape)

    def displaced(by: np.ndarray | float) -> Structure:
        return Structure(slab.numbers, slab.positions + _RATTLE * rattle + by, slab.cell)

    def strained(step: float) -> Structure:
        matrix = (1 - _COMPRESSION) * (np.eye(3) + step * _STRAIN)
        return Structure(bulk.numbers, bulk.positions @ matrix, bulk.cell @ matrix)

    moved, squeezed = calculate(FORCES, [displaced(0), strained(0)])
    found = {}
    if moved.forces is not None and np.isfinite(moved.forces).all():
        forces = np.array(moved.forces)
        # Against the forces, so that their terms cannot cancel. The rattle serves if they are zero.
        direction = rattle / 3 - forces / (forces.std() + 1e-9)
        found["forces"] = _mismatch(
            -forces * direction,
            lambda step: displaced(step * direction),
            _STEP,
            calculate,
            rounding,
        )
    if squeezed.stress is not None:
        terms = strained(0).volume * voigt_6_to_full_3x3_stress(squeezed.stress) * _STRAIN
        found["stress"] = _mismatch(terms, strained, _STRAIN_STEP, calculate, rounding)
    return {name: round(value, 4) for name, value in found.items() if math.isfinite(value)}


def _mismatch(
    terms: np.ndarray,
    at: Callable[[float], Structure],
    step: float,
    calculate: Calculate,
    rounding: float,
) -> float:
    """`terms` add up to the derivative that the model states."""
    found = math.nan
    # A rough model needs a shorter step. A wrong derivative is as wrong with that.
    for length in (step, step / 5):
        ahead, behind = (each.energy for each in calculate(ENERGIES, [at(length), at(-length)]))
        measured, noise = (ahead - behind) / (2 * length), rounding * abs(ahead) / (2 * length)
        size = max(abs(measured), abs(terms.sum()), abs(terms).sum() / 2, 1e-6)
        if length == step or noise < size * TOLERANCE / 4:
            found = np.fmin(found, np.maximum(abs(measured - terms.sum()) - noise, 0) / size)
        if not found > TOLERANCE / 4:
            break
    return float(found)
