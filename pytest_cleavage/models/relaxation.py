"""In the model process: relax many slabs at once, each with its own ASE optimiser."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from ase.calculators.singlepoint import SinglePointCalculator
from ase.data import covalent_radii
from ase.geometry import get_distances
from ase.optimize import BFGS

from pytest_cleavage.core import geometry
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models import springs
from pytest_cleavage.models.task import UNCONVERGED, Properties, Relaxed

#: In eV/Å. A slab is relaxed once no atom's force is above this.
FMAX = 0.01
#: A slab has collapsed if two atoms are nearer than this share of their covalent radii, or if its
#: energy has fallen by this many eV an atom.
CLOSEST, STEEPEST_FALL = 0.5, 3.0
#: A slab has lost an atom if its widest empty layer has grown by this many Å.
MOST_OPENING = 1.5
_STEPS_BETWEEN_CHECKS = 10
#: Rough forces can spoil what BFGS has learnt, and stall it. At these steps it starts afresh.
_RESTARTS = (30, 60, 120, 240)
#: In Å, the first step, and in eV/Å², the range of a bond's stiffness.
_TRIAL_STEP, _SCALES = 0.02, (0.05, 50.0)

#: Each structure's energy and forces.
Forces = Callable[[Batch], Sequence[tuple[float, Any]]]


def relax(batch: Batch, forces_of: Forces, most_steps: int) -> list[Properties]:
    slabs = [_Relaxation(structure, most_steps) for structure in batch]
    while moving := [slab for slab in slabs if slab.result is None]:
        found = forces_of(Batch.of([slab.structure for slab in moving]))
        for slab, (energy, forces) in zip(moving, found, strict=True):
            slab.step(float(energy), np.asarray(forces, dtype=float))
    return [slab.result for slab in slabs if slab.result]


class _Relaxation:
    def __init__(self, start: Structure, most_steps: int) -> None:
        self._start, self._most_steps = start, most_steps
        self._atoms = start.atoms()
        self._free = np.ones((len(start), 3), bool) if start.fixed is None else ~start.fixed
        self._optimiser = BFGS(self._atoms, logfile=None)
        self._steps, self._first_energy = 0, np.nan
        self._trial: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
        self.result: Properties | None = None

    @property
    def structure(self) -> Structure:
        return Structure(self._start.numbers, self._atoms.positions, self._start.cell)

    def step(self, energy: float, forces: np.ndarray) -> None:
        """Take the energy and forces where the atoms are, and end or move them."""
        if not self._steps:
            self._first_energy = energy
        given, forces = forces, forces * self._free
        largest = np.linalg.norm(forces, axis=1).max()
        ends = largest < FMAX or self._steps == self._most_steps
        trouble = ""
        if not np.isfinite([energy, largest]).all():
            trouble = "gave NaN"
        elif energy < self._first_energy - STEEPEST_FALL * len(forces):
            trouble = "collapsed"
        elif self._steps and (ends or self._steps % _STEPS_BETWEEN_CHECKS == 0):
            trouble = _damage(self._start, self.structure)
        if ends and not trouble and largest >= FMAX:
            trouble = UNCONVERGED
        if ends or trouble:
            relaxed = Relaxed(energy, self._atoms.positions.tolist(), self._steps, trouble)
            self.result = Properties(self._first_energy, given.tolist(), relaxed=relaxed)
            return
        if self._steps:
            self._optimise(energy, forces)
        else:
            self._try_springs(forces.ravel())
        self._steps += 1

    def _try_springs(self, forces: np.ndarray) -> None:
        """A short step, whose change of force will tell how stiff the springs are."""
        guess, free = springs.stiffness(self._atoms), self._free.ravel()
        # With no spring to a free coordinate, a fixed one stays where it has no force.
        guess *= np.outer(free, free) | np.eye(len(free), dtype=bool)
        step = np.linalg.solve(guess, forces)
        step *= _TRIAL_STEP / np.linalg.norm(step.reshape(-1, 3), axis=1).max()
        self._atoms.positions += step.reshape(-1, 3)
        self._trial = guess, step, forces

    def _optimise(self, energy: float, forces: np.ndarray) -> None:
        if self._trial:
            (guess, step, before), self._trial = self._trial, None
            scale = abs(step @ (before - forces.ravel())) / (step @ guess @ step)
            self._optimiser.H0 = np.clip(scale, *_SCALES) * guess
        if self._steps in _RESTARTS:
            self._optimiser = BFGS(self._atoms, logfile=None)
        self._atoms.calc = SinglePointCalculator(self._atoms, energy=energy, forces=forces)
        self._optimiser.step()


def _damage(start: Structure, now: Structure) -> str:
    if (closest := _closest(now)) < CLOSEST and closest < 0.9 * _closest(start):
        return "collapsed"
    axis = geometry.surface(start).axis
    if _inner_gap(now, axis) > _inner_gap(start, axis) + MOST_OPENING:
        return "lost an atom"
    return ""


def _closest(slab: Structure) -> float:
    """The least distance between two atoms, as a share of their covalent radii."""
    distances = get_distances(slab.positions, cell=slab.cell, pbc=True)[1]
    radii = covalent_radii[slab.numbers]
    np.fill_diagonal(distances, np.inf)
    return float((distances / np.add.outer(radii, radii)).min())


def _inner_gap(slab: Structure, axis: int) -> float:
    """In Å, the widest empty layer but the vacuum."""
    levels = np.sort(slab.fractional[:, axis] % 1)
    gaps = np.sort(np.diff(levels, prepend=levels[0], append=levels[0] + 1))
    return float(gaps[-2] / np.linalg.norm(np.linalg.inv(slab.cell)[:, axis]))
