"""In the model process: relax many slabs at once, each with its own ASE optimiser."""

from __future__ import annotations

import numpy as np
from ase.calculators.singlepoint import SinglePointCalculator
from ase.optimize import BFGS

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models import damage, springs
from pytest_cleavage.models.task import UNCONVERGED, ForcesOf, Properties, Relaxed

#: In eV/Å. A slab is relaxed once no atom's force is above this.
FMAX = 0.01
_STEPS_BETWEEN_CHECKS = 10
#: Rough forces can spoil what BFGS has learnt, and stall it. At these steps it starts afresh.
_RESTARTS = (30, 60, 120, 240)
#: In Å, the first step, and in eV/Å², the range of a bond's stiffness.
_TRIAL_STEP, _SCALES = 0.02, (0.05, 50.0)


def relax(batch: Batch, forces_of: ForcesOf, most_steps: int) -> list[Properties]:
    slabs = [_Relaxation(structure, most_steps) for structure in batch]
    while moving := [slab for slab in slabs if slab.result is None]:
        found = forces_of(Batch.of([slab.structure for slab in moving]))
        for slab, (energy, forces) in zip(moving, found, strict=True):
            slab.step(energy, forces)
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
        trouble = damage.in_answer(energy - self._first_energy, forces)
        if not trouble and self._steps and (ends or self._steps % _STEPS_BETWEEN_CHECKS == 0):
            trouble = damage.in_structure(self._start, self.structure)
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
