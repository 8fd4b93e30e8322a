"""Small structures on which the fast path's assumptions are checked before it is trusted."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine.batching import Answer
from pytest_cleavage.models.spec import SINGLE_ROUNDING

#: The largest change in a cleavage energy, in meV/Å², that a shortcut may cause.
TOLERANCE = 0.02

MEANINGS = {
    "repeat": "the same structure gives another energy each time",
    "supercell": "a supercell's energy is not a multiple of its cell's",
    "rotation": "the energy changes when the cell is rotated",
    "skew": "the energy changes with the choice of cell or the order of the atoms",
    "bulk": "the smallest bulk's energy per atom changes in a supercell",
    "forward": "the fast path differs from the calculator",
}

Evaluate = Callable[[Sequence[Structure]], list[Answer]]

_REPEATS = 2
# A turn about no axis of symmetry: the rotation of the quaternion (1, 2, 3, 4).
_ROTATION = np.array([[-20, 4, 22], [20, -10, 20], [10, 28, 4]]) / 30


@dataclass(frozen=True)
class Probed:
    #: For each probe, by how much it was off in meV/Å², or None if it gave no energy.
    deviations: dict[str, float | None]
    #: The plain energies as meV/Å² of surface: a fingerprint of the code under test.
    energies: list[float | None]
    slab: Structure
    bulk: Structure
    #: What was computed, the slab first, and the calculator's energies in eV.
    computed: Sequence[tuple[Structure, float]]

    def forward_deviation(self, fast: Evaluate) -> float | None:
        """How far another way of computing is from the calculator, in meV/Å²."""
        structures, energies = zip(*self.computed, strict=True)
        pairs = zip(structures, fast(structures), energies, strict=True)
        apart = [
            abs(_per_slab(self.slab, s, answer.energy - energy)) for s, answer, energy in pairs
        ]
        return _finite(np.max(apart))


def holds(deviation: float | None) -> bool:
    return deviation is not None and deviation <= TOLERANCE


def explain(name: str, deviation: float | None) -> str:
    if deviation is None:
        return f"the {name} probe gave no energy"
    return f"{MEANINGS.get(name, name)} ({name} probe, off by {deviation:.3g} meV/Å²)"


def probe(
    slabs: Sequence[Structure],
    bulks: Sequence[Structure],
    plain: Evaluate,
    rounding: float = SINGLE_ROUNDING,
) -> Probed:
    """Probe with the first slab and the first bulk for which the model gives an energy."""
    slab, slab_energy = _first_answered(slabs, plain)
    bulk, bulk_energy = _first_answered(bulks, plain)
    variants = {
        "supercell": (_repeated(slab, 2), slab, slab_energy),
        "rotation": (_rotated(slab), slab, slab_energy),
        "skew": (_skewed(slab), slab, slab_energy),
        "bulk": (_repeated(bulk, 3 if len(bulk) < 3 else 2), bulk, bulk_energy),
    }
    structures = [slab, bulk, *(variant for variant, _, _ in variants.values())]
    energies = [slab_energy, bulk_energy, *(answer.energy for answer in plain(structures[2:]))]

    per_slab = functools.partial(_per_slab, slab)
    deviations = {
        name: abs(per_slab(variant, energy) - per_slab(base, base_energy))
        for (name, (variant, base, base_energy)), energy in zip(
            variants.items(), energies[2:], strict=True
        )
    }
    again = [slab_energy, *(answer.energy for answer in plain([slab] * _REPEATS))]
    deviations["repeat"] = per_slab(slab, max(np.ptp(again) - rounding * abs(slab_energy), 0))
    return Probed(
        {name: _finite(deviation) for name, deviation in deviations.items()},
        [_finite(per_slab(s, energy)) for s, energy in zip(structures, energies, strict=True)],
        slab,
        bulk,
        list(zip(structures, energies, strict=True)),
    )


def _per_slab(slab: Structure, structure: Structure, energy: float) -> float:
    return energy / len(structure) * len(slab) * 1000 / (2 * slab.smallest_face)


def _finite(value: float) -> float | None:
    return round(float(value), 4) if math.isfinite(value) else None


def _first_answered(candidates: Sequence[Structure], plain: Evaluate) -> tuple[Structure, float]:
    for structure in candidates:
        (answer,) = plain([structure])
        if answer.problem is None:
            return structure, answer.energy
    return candidates[0], math.nan


def _rotated(structure: Structure) -> Structure:
    return Structure(structure.numbers, structure.positions @ _ROTATION, structure.cell @ _ROTATION)


def _repeated(structure: Structure, times: int) -> Structure:
    repeats = [1, 1, 1]
    repeats[int(np.linalg.norm(structure.cell, axis=1).argmin())] = times
    return Structure.of(structure.atoms().repeat(repeats))


def _skewed(structure: Structure) -> Structure:
    """The same crystal in another basis, shifted, wrapped, and with its atoms in reverse order."""
    shortest, middle, _ = np.argsort(np.linalg.norm(structure.cell, axis=1), kind="stable")
    cell = structure.cell.copy()
    cell[middle] += cell[shortest]
    fractional = (structure.positions @ np.linalg.inv(cell) + 0.37) % 1
    return Structure(structure.numbers[::-1], (fractional @ cell)[::-1], cell)
