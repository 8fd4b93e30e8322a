"""In the model process: any ASE calculator, given each structure's k-mesh if it can take one."""

from __future__ import annotations

import hashlib
import inspect
import json
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms

from pytest_cleavage.build import codes
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models import factories, loading
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.spec import Family, ModelSpec


class Labeller(Adapter):
    def __init__(
        self,
        spec: ModelSpec,
        families: Mapping[str, Family],
        sample: Structure,
        polar: bool,
        device: str,
    ) -> None:
        """`polar` says whether any polar slab will come."""
        self._spec, self._device = spec, device
        self._factory = factories.import_factory(spec.factory) if spec.factory else None
        self._takes = set(inspect.signature(self._factory).parameters if self._factory else ())
        self._takes &= {"kpts", "atoms", "polar"}
        first = self._spec_for(sample.atoms(), (1, 1, 1), polar=False)
        self._backend = loading.load(first, families, device)
        self._model, provenance = self._backend.adapter, self._backend.info.provenance
        super().__init__(self._model.calculator)
        self._has_mesh = "kpts" in self._takes or codes.has_mesh(self.calculator)
        if "kpts" not in self._takes:
            codes.set_mesh(self.calculator, (1, 1, 1))  # To refuse now what it would refuse later.
        # A family's adapter is of a potential, whose atoms do not feel the slab's images.
        self._is_potential = type(self._model) is not Adapter
        self._sets_dipole = "polar" not in self._takes and not self._is_potential
        if polar and self._sets_dipole and not codes.can_correct_dipole(self.calculator):
            raise CleavageError(
                f"{type(self.calculator).__name__} cannot be told to correct a dipole. Leave out "
                "--polar, or give the factory a `polar` parameter, and have it switch the "
                "correction on when that is true."
            )
        self._forces: Any = None
        #: The last series of structures that differ only in their positions, and its calculator.
        self._series: tuple[str, Atoms, Any] | None = None
        self._identity = provenance.facts() | {
            "calculator": getattr(self.calculator, "labelled_by", None),
            "mesh": self._has_mesh,
            "settings": _plain(list(map(codes.parameters, codes.members(self.calculator)))),
            "options": _plain(spec.options),
            "source": self._factory and _source_hash(self._factory),
            "versions": provenance.packages,
            "is_potential": self._is_potential,
        }

    def identity(self) -> dict[str, Any]:
        return self._identity

    def device(self) -> str | None:
        return self._model.device()

    def plain(self, atoms: Atoms) -> float:
        wants_forces, series = atoms.info.pop("wants_forces"), atoms.info.pop("series")
        atoms.set_initial_magnetic_moments(atoms.info.pop("moments"))
        last, self._series, self._forces = self._series, None, None
        if self._factory and (self._takes or self._has_mesh):
            if last and series and last[0] == series:
                last[1].positions = atoms.positions  # The factory may have set its moments.
                _, atoms, calculator = last
            else:
                last = None  # It holds wave functions.
                calculator = self._new_calculator(self._factory, atoms, wants_forces)
            energy = self._run(calculator, atoms, wants_forces)
            self._series = (series, atoms, calculator)
        elif self._is_potential:
            calculator, energy = self.calculator, self._model.plain(atoms)
        else:
            calculator, energy = self.calculator, self._run(self.calculator, atoms, wants_forces)
        if not codes.converged(calculator):
            raise CleavageError("the calculation did not converge")
        if not math.isfinite(energy):
            raise CleavageError(f"the energy is {energy}")
        return energy

    def forces(self, atoms: Atoms) -> Any:
        if self._forces is None and self._is_potential:
            return self._model.forces(atoms)
        if self._forces is None:
            raise CleavageError("the calculator gives no forces")
        return self._forces

    def stress(self, atoms: Atoms) -> Any:
        raise CleavageError("a data set holds no stress, so none is computed")

    def _new_calculator(self, factory: Any, atoms: Atoms, wants_forces: bool) -> Any:
        """One for each series, as DFT codes keep the last structure's state."""
        mesh, polar = atoms.info["kpts"], atoms.info["polar"]
        spec = self._spec_for(atoms, mesh, polar)
        calculator = factories.call_factory(factory, spec, self._device)
        if "kpts" not in self._takes:
            codes.set_mesh(calculator, mesh)
        if polar and self._sets_dipole:
            codes.correct_dipole(calculator, atoms)
        if wants_forces:
            codes.ask_for_forces(calculator)
        return calculator

    def _run(self, calculator: Any, atoms: Atoms, wants_forces: bool) -> float:
        """Forces first: they bring the energy with them, but not every code does the reverse."""
        atoms.calc = calculator
        if wants_forces and hasattr(calculator, "get_forces"):
            with suppress(NotImplementedError):
                self._forces = atoms.get_forces(apply_constraint=False)
        return float(np.asarray(atoms.get_potential_energy()).item())

    def _spec_for(self, atoms: Atoms, mesh: tuple[int, ...], polar: bool) -> ModelSpec:
        offered = {"kpts": mesh, "atoms": atoms, "polar": polar}
        return replace(
            self._spec, options=self._spec.options | {k: offered[k] for k in self._takes}
        )


def _plain(value: Any) -> Any:
    """As JSON data that is the same in every process."""

    def simplify(item: Any) -> Any:
        for method in ("todict", "tolist", "__fspath__"):
            if hasattr(item, method):
                return getattr(item, method)()
        return type(item).__name__

    return json.loads(json.dumps(value, default=simplify, skipkeys=True))


def _source_hash(factory: Any) -> str | None:
    path = getattr(sys.modules.get(getattr(factory, "__module__", "")), "__file__", None)
    return path and hashlib.sha256(Path(path).read_bytes()).hexdigest()
