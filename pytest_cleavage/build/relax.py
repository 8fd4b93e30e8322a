"""Relax a slab by single points, each of which is saved, so that a killed run replays its steps."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.constraints import FixAtoms, FixSymmetry
from ase.optimize import BFGS

from pytest_cleavage.core import files, reduce
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.errors import ModelError
from pytest_cleavage.models.task import FORCES

MOST_STEPS = 200
#: A relaxation has stalled after this many steps with no lower energy and no smaller force.
PATIENCE = 40
#: What counts as lower and as smaller, in units of `fmax`: its work over 0.005 Å, and a twentieth.
_LEAST_PROGRESS = np.array([0.005, 0.05])
#: In eV/Å, where the model that gives the start stops.
START_FMAX = 0.005
#: In Å, the step of the finite differences that give the model's curvature.
NUDGE = 0.01
#: In eV/Å². A softer mode, such as a translation, would take a huge first step.
SOFTEST = 0.2
#: In Å, the longest step from a model's minimum. A longer one follows the forces' noise.
NEAR_STEP = 0.05

#: The energy and the forces of a structure.
SinglePoint = Callable[[Structure], tuple[float, Any]]


class Relaxed(NamedTuple):
    positions: np.ndarray
    energy: float
    forces: np.ndarray


@dataclass(frozen=True)
class Relaxer:
    fmax: float
    #: A model whose minimum and curvature the relaxation starts from.
    guide: Backend | None = None

    def relax(
        self,
        slab: Structure,
        single_point: SinglePoint,
        start_file: Path,
        moments: np.ndarray | None = None,
    ) -> Relaxed:
        """Raises ModelError. The start is kept in `start_file`, so that it is the same again."""
        symmetry = _symmetry(slab, moments)
        if self.guide and not start_file.exists():
            files.write_text(start_file, json.dumps(_start(slab, symmetry, self.guide)))
        if not start_file.exists():
            return _minimise(slab, symmetry, slab.positions, single_point, self.fmax)
        positions, curvature = map(np.array, json.loads(start_file.read_text(encoding="utf-8")))
        return _minimise(slab, symmetry, positions, single_point, self.fmax, curvature)


def _symmetry(slab: Structure, moments: np.ndarray | None) -> FixSymmetry:
    """The cleaved slab's, which exact forces would keep. DFT is much faster with it."""
    traits = [each for each in (slab.numbers, slab.fixed, moments) if each is not None]
    kinds = np.unique(np.column_stack(traits), axis=0, return_inverse=True)[1].ravel()
    return FixSymmetry(replace(slab, numbers=kinds + 1).atoms(), reduce.TOLERANCE)


def _minimise(
    slab: Structure,
    symmetry: FixSymmetry,
    positions: np.ndarray,
    single_point: SinglePoint,
    fmax: float,
    curvature: np.ndarray | None = None,
    patience: int = PATIENCE,
) -> Relaxed:
    atoms = slab.atoms()
    held = [] if slab.fixed is None else [FixAtoms(mask=slab.fixed.all(axis=1))]
    atoms.set_constraint([symmetry, *held])
    atoms.positions = _symmetric(atoms, positions)
    atoms.calc = calculator = _Calculator(slab, single_point)
    optimiser = BFGS(atoms, logfile=None)
    if curvature is not None:
        optimiser.H0, optimiser.maxstep = curvature, NEAR_STEP
    steps = []
    for converged in optimiser.irun(fmax=fmax, steps=MOST_STEPS):
        energy = atoms.get_potential_energy()
        if converged:
            return Relaxed(atoms.positions, energy, calculator.raw_forces)
        steps.append((energy, np.linalg.norm(atoms.get_forces(), axis=1).max()))
        levels = np.round(steps / (fmax * _LEAST_PROGRESS))
        if len(steps) - levels.argmin(axis=0).max() > patience:
            raise ModelError(
                f"the relaxation stalled at forces of {np.min(steps, axis=0)[1]:.2g} eV/Å. They "
                "may be too noisy: tighten the calculator's convergence, or raise --fmax"
            )
    raise ModelError(f"the relaxation did not converge in {MOST_STEPS} steps")


def _symmetric(atoms: Atoms, positions: np.ndarray) -> np.ndarray:
    moved = atoms.copy()
    moved.set_positions(positions)
    return moved.positions


def _start(slab: Structure, symmetry: FixSymmetry, guide: Backend) -> list[Any]:
    """The model's minimum, and its second derivatives there."""

    def single_point(structure: Structure) -> tuple[float, Any]:
        (found,) = guide.run(FORCES, Batch.of([structure])).properties
        if found.forces is None:
            raise ModelError(f"the model to start from gives no forces: {found.why_missing}")
        return found.energy, np.array(found.forces)

    minimum = _minimise(
        slab, symmetry, slab.positions, single_point, START_FMAX, patience=MOST_STEPS
    )
    nudges = NUDGE * np.eye(slab.positions.size).reshape(-1, len(slab), 3)
    nudged = (replace(slab, positions=minimum.positions + nudge) for nudge in nudges)
    rows = np.array([(minimum.forces - single_point(each)[1]).ravel() for each in nudged]) / NUDGE
    if slab.fixed is not None:
        rows *= np.outer(~slab.fixed, ~slab.fixed)
    stiffness, modes = np.linalg.eigh((rows + rows.T) / 2)
    curvature = modes * np.maximum(abs(stiffness), SOFTEST) @ modes.T
    return [minimum.positions.tolist(), curvature.tolist()]


class _Calculator(Calculator):
    implemented_properties = ["energy", "free_energy", "forces"]

    def __init__(self, slab: Structure, single_point: SinglePoint) -> None:
        super().__init__()
        self._slab, self._single_point = slab, single_point

    def calculate(self, atoms: Atoms, *_: Any) -> None:
        super().calculate(atoms)
        energy, forces = self._single_point(replace(self._slab, positions=atoms.positions.copy()))
        if forces is None:
            raise ModelError("the calculator gives no forces, so it cannot relax")
        self.raw_forces = np.array(forces)
        # A mean force is numerical error, and a slab with no fixed atom would follow it for ever.
        balanced = self.raw_forces - self.raw_forces.mean(axis=0) * (self._slab.fixed is None)
        self.results = {"energy": energy, "free_energy": energy, "forces": balanced}
