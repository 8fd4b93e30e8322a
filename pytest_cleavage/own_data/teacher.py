"""The model that labels a set for `init`."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.constraints import FixSymmetry
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.files import SHIPPED
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.hubbard import has_u
from pytest_cleavage.engine.batching import Answer, Batcher
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY, ModelSpec
from pytest_cleavage.models.task import ENERGIES, FORCES
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.suites.cleavage.published import table_2

#: In eV/Å, where a crystal's relaxation ends, and its most steps.
_FMAX, _MOST_STEPS = 0.03, 40


def known_error(spec: ModelSpec) -> tuple[float, str]:
    """Its MAPE against DFT, and on which slabs that was measured."""
    if spec.built_in and (path := SHIPPED / f"cleavage/wide/{spec.name}.json").exists():
        return Baseline.read(path).metrics["mape"] or math.inf, "the embedded slabs"
    if spec.built_in and (row := table_2().rows.get(spec.name)):
        return row["mape"], "the slabs of Mehdizadeh and Schindler"
    return math.inf, ""


def best_first(specs: Collection[ModelSpec]) -> list[ModelSpec]:
    """The models that may teach unasked: measured, trained on PBE, and free for any use."""
    free = [s for s in specs if not (s.gated or s.is_non_commercial or s.functional)]
    errors = {spec.name: known_error(spec)[0] for spec in free}
    return sorted((s for s in free if errors[s.name] < 50), key=lambda spec: errors[spec.name])


def cautions(spec: ModelSpec, student: ModelSpec, elements: Collection[str]) -> Iterator[str]:
    error, where = known_error(spec)
    measured = f"is itself {error:.0f}% from DFT on {where}" if where else "has no known error"
    yield f"{spec.label} {measured}. Its labels show a regression, but not how good a model is."
    if (
        where
        and known_error(student)[0] < error
        and not Path(student.checkpoint or "").is_absolute()
    ):
        yield f"{student.label} is the better of the two, so a gain could fail this gate."
    if has_u(elements) and not spec.training.startswith("MatPES"):
        yield (
            "Most models learn these metals with a Hubbard U beside O or F, and without one "
            "elsewhere. They then bind O and F to the metal too weakly, and misjudge its oxides."
        )


class Teacher:
    def __init__(self, spec: ModelSpec, backend: Backend) -> None:
        self.spec, self.backend, self._batcher = spec, backend, Batcher(backend)
        weights = backend.info.provenance.weights
        self.name = f"the model {spec.label}" + (f", weights {weights[:12]}" if weights else "")

    def rough_energies(self, structures: Sequence[Structure]) -> np.ndarray:
        """In eV an atom, by the fast path. They choose crystals, and are no one's label."""
        shortcuts = self.backend.info.shortcuts & {BATCH, ENERGY_ONLY}
        answers = self._batcher.run(ENERGIES, structures, shortcuts)
        energies = [a.energy / len(s) for a, s in zip(answers, structures, strict=True)]
        return np.nan_to_num(energies, nan=np.inf)

    def label(self, structure: Structure) -> Answer:
        return self._batcher.run(FORCES, [structure])[0]

    def relaxed(self, crystal: Structure) -> tuple[Structure, float] | None:
        """Its cell and atoms, within its symmetry; and the energy of an atom. None if it fails."""
        atoms = crystal.atoms()
        atoms.calc = _Asking(self)
        with suppress(CleavageError, RuntimeError, np.linalg.LinAlgError):
            atoms.set_constraint(FixSymmetry(atoms))
            # A crystal is softer than BFGS expects of a molecule.
            BFGS(FrechetCellFilter(atoms), logfile=None, alpha=15).run(_FMAX, _MOST_STEPS)
            return Structure.of(atoms), atoms.get_potential_energy() / len(atoms)
        return None


class _Asking(Calculator):
    implemented_properties = ["energy", "forces", "stress"]

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self._teacher = teacher

    def calculate(self, atoms: Atoms, *_: object) -> None:
        super().calculate(atoms)
        if not 3 < atoms.get_volume() / len(atoms) < 300:
            raise CleavageError("the cell has collapsed or burst")
        answer = self._teacher.label(Structure.of(atoms))
        if answer.forces is None or answer.stress is None:
            raise CleavageError(answer.problem or answer.why_missing)
        self.results = {
            "energy": answer.energy,
            "forces": np.array(answer.forces),
            "stress": np.array(answer.stress),
        }
