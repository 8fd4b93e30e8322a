"""In the model process: molecular dynamics of many slabs at once, by one ASE integrator."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.data import atomic_masses
from ase.md.verlet import VelocityVerlet

from pytest_cleavage.core import melting
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models import damage
from pytest_cleavage.models.task import ForcesOf, Properties, Trajectory

#: In fs. Lighter atoms get this mass, so that the step suits them. No average depends on it.
TIME_STEP, LEAST_MASS = 2.0, 12.0
#: The thermostat draws every velocity afresh after this many steps.
STEPS_BETWEEN_DRAWS = 25
#: In eV an atom. A slab whose kinetic energy passes this has blown up.
MOST_KINETIC = 3.0
_STEPS_BETWEEN_CHECKS, _FRAMES_KEPT = 10, 30
#: Of the velocities. Each slab has its own generator, so its batch-mates change nothing.
SEED = 0


def integrate(
    batch: Batch, forces_of: ForcesOf, free_steps: int, heated_steps: int
) -> list[Properties]:
    slabs = [_Slab(structure) for structure in batch]
    masses = np.concatenate([slab.masses[:, 0] for slab in slabs])
    atoms = Atoms(batch.numbers, batch.positions, masses=masses)
    atoms.calc = together = _Together(slabs, batch.starts, forces_of)
    integrator, forces = VelocityVerlet(atoms, TIME_STEP * units.fs), atoms.get_forces()
    # Half of the first kinetic energy will turn into potential energy.
    atoms.set_momenta(np.concatenate([slab.draw(2 * slab.kelvin) for slab in slabs]))
    last = free_steps + heated_steps
    for step in range(last + 1):
        if step:
            forces = integrator.step(forces)
        momenta = together.split(atoms.get_momenta())
        for slab, own in zip(slabs, momenta, strict=True):
            if not slab.trouble:
                slab.record(step, own, is_free=step <= free_steps, is_last=step == last)
        if step >= free_steps and (step - free_steps) % STEPS_BETWEEN_DRAWS == 0:
            atoms.set_momenta(np.concatenate([slab.draw(slab.kelvin) for slab in slabs]))
    return [slab.result() for slab in slabs]


class _Together:
    """A calculator for the atoms of all the slabs. A slab in trouble is computed no more."""

    def __init__(self, slabs: list[_Slab], starts: np.ndarray, forces_of: ForcesOf) -> None:
        self._slabs, self._starts, self._forces_of = slabs, starts, forces_of

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, self._starts[1:-1])

    def get_forces(self, atoms: Any) -> np.ndarray:
        forces = np.zeros((len(atoms), 3))
        parts = zip(self._slabs, self.split(atoms.get_positions()), self.split(forces), strict=True)
        moving = [part for part in parts if not part[0].trouble]
        batch = [replace(slab.start, positions=positions) for slab, positions, _ in moving]
        answers = self._forces_of(Batch.of(batch)) if batch else []
        for (slab, _, own), now, answer in zip(moving, batch, answers, strict=True):
            slab.now, (slab.energy, slab.forces) = now, answer
            own[:] = np.nan_to_num(slab.forces).clip(-1e6, 1e6) * slab.free
        return forces


class _Slab:
    def __init__(self, start: Structure) -> None:
        self.start = self.now = start
        self.kelvin = melting.safe_temperature(start.numbers)
        self.masses = np.maximum(atomic_masses[start.numbers], LEAST_MASS)[:, None]
        self.free = np.ones((len(start), 3), bool) if start.fixed is None else ~start.fixed
        self.energy, self.forces, self.trouble = np.nan, np.empty((0, 3)), ""
        self._random = np.random.default_rng(SEED)
        self._first_energy, self._steps, self._largest_jump = np.nan, 0, -1.0
        self._totals: list[float] = []
        self._recent: deque[tuple[Structure, dict[str, Any]]] = deque(maxlen=_FRAMES_KEPT)
        self._kept: list[tuple[Structure, dict[str, Any]]] = []

    def draw(self, kelvin: float) -> np.ndarray:
        """Momenta from Maxwell and Boltzmann's distribution."""
        spread = np.sqrt(self.masses * units.kB * kelvin)
        return self._random.standard_normal(self.free.shape) * spread * self.free

    def record(self, step: int, momenta: np.ndarray, is_free: bool, is_last: bool) -> None:
        self._first_energy, self._steps = self._first_energy if step else self.energy, step
        kinetic = float((momenta**2 / self.masses).sum() / 2)
        total = self.energy + kinetic
        self._recent.append(
            (self.now, {"step": step, "energy": self.energy, "total_energy": total})
        )
        self.trouble = damage.in_answer(self.energy - self._first_energy, self.forces)
        if not self.trouble and kinetic > MOST_KINETIC * len(momenta):
            self.trouble = "blew up"
        if not self.trouble and (is_last or step % _STEPS_BETWEEN_CHECKS == 0):
            self.trouble = damage.in_structure(self.start, self.now)
        jump = np.inf if self.trouble else -1.0
        if is_free and not self.trouble:
            self._totals.append(total)
            jump = abs(total - self._totals[max(step - 1, 0)])
        if jump > self._largest_jump:
            self._largest_jump, self._kept = jump, list(self._recent)

    def result(self) -> Properties:
        frames = (
            format_frame(replace(each, positions=each.positions.round(4)), info)
            for each, info in self._kept
        )
        energy_range = round(1000 * float(np.ptp(self._totals or [0])) / len(self.start), 6)
        trajectory = Trajectory(energy_range, self._steps, self.trouble, "".join(frames))
        return Properties(self._first_energy, trajectory=trajectory)
