"""The energy does not jump where neighbours cross a cutoff, wherever that is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pytest_cleavage.contract import structures
from pytest_cleavage.contract.outcome import LIMITS, MOST_GROWTH, Outcome
from pytest_cleavage.contract.subject import Answer, Subject

#: Over this range, some shell of a close-packed crystal passes every distance beyond its bond.
_STRETCHES = np.linspace(1, 2**0.5, 11)
#: Only a jump leaves energy unexplained over a step this short.
_NARROW = 0.0015
_MOST_POINTS = 21
_CASE = "stretching a crystal"


def stretched(subject: Subject) -> Iterator[Outcome]:
    """Halve the step that the stress explains least, until none is left or one is narrow."""
    answers: dict[float, Answer] = {}
    new = _STRETCHES.tolist()
    while True:
        for stretch in new:
            answer = subject.ask(structures.close_packed(subject.elements, stretch))
            if why := answer.problems.get("stress"):
                if subject.owes("stress"):
                    yield Outcome.of("jump", _CASE, math.inf, f"no stress ({why})", [answer.atoms])
                return
            answers[stretch] = answer
        points = sorted(answers)
        missing = _unexplained(points, [answers[each] for each in points], subject.rounding)
        worst = int(missing.argmax())
        start, end = points[worst : worst + 2]
        is_narrow, is_small = end - start < _NARROW, missing[worst] < LIMITS["jump"] / MOST_GROWTH
        if is_narrow or is_small or len(points) == _MOST_POINTS:
            break
        new = [(start + end) / 2]
    ends = answers[start], answers[end]
    energies = " to ".join(f"{each.values['energy']:.6g}" for each in ends)
    bonds = " to ".join(f"{each.atoms.cell.lengths()[0]:.4f}" for each in ends)
    text = f"the energy goes from {energies} eV as the bonds go from {bonds} Å"
    size = missing[worst] if is_narrow else 0
    yield Outcome.of("jump", _CASE, size, text, [each.atoms for each in ends])


def _unexplained(points: Sequence[float], answers: Sequence[Answer], rounding: float) -> np.ndarray:
    """For each step, the change in energy less the integral of its slope."""
    energies = np.array([each.values["energy"] for each in answers])
    virials = [np.trace(each.values["stress"]) * each.atoms.cell.volume for each in answers]
    slopes, steps = np.divide(virials, points), np.diff(points)
    integrals = steps * (slopes[1:] + slopes[:-1]) / 2
    integrals -= steps**2 / 12 * np.diff(np.gradient(slopes, points, edge_order=2))
    return (abs(np.diff(energies) - integrals) - rounding * abs(energies[1:])).clip(0)
