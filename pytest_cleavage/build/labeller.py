"""In the model process: any ASE calculator, given each structure's k-mesh if it can take one."""

from __future__ import annotations

import hashlib
import inspect
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ase import Atoms
from ase.calculators.genericfileio import GenericFileIOCalculator

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models import factories, loading
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.spec import Family, ModelSpec

# Parameters that do not change an energy, and those that must not be written into a data set.
_UNRECORDED = re.compile(r"^(kpts|txt|label|directory)$|token|secret|password|api_?key", re.I)


class Labeller(Adapter):
    def __init__(
        self, spec: ModelSpec, families: Mapping[str, Family], sample: Structure, device: str
    ) -> None:
        self._spec, self._device = spec, device
        self._factory = factories.import_factory(spec.factory) if spec.factory else None
        self._takes = set(inspect.signature(self._factory).parameters if self._factory else ())
        self._takes &= {"kpts", "atoms"}
        first = self._spec_for(sample.atoms(), (1, 1, 1))
        self._backend = loading.load(first, families, device)
        self._model, provenance = self._backend.adapter, self._backend.info.provenance
        super().__init__(self._model.calculator)
        self._has_mesh = "kpts" in self._takes or any(map(_has_kpts, _members(self.calculator)))
        if "kpts" not in self._takes:
            _set_mesh(self.calculator, (1, 1, 1))  # To refuse now what it would refuse later.
        self._identity = provenance.facts() | {
            "calculator": getattr(self.calculator, "labelled_by", None),
            "mesh": self._has_mesh,
            "settings": _plain([_parameters(member) for member in _members(self.calculator)]),
            "options": _plain(spec.options),
            "source": self._factory and _source_hash(self._factory),
            "versions": provenance.packages,
        }

    def identity(self) -> dict[str, Any]:
        return self._identity

    def device(self) -> str | None:
        return self._model.device()

    def plain(self, atoms: Atoms) -> float:
        if self._factory and (self._takes or self._has_mesh):
            # A new calculator, as DFT codes keep the last structure's state.
            mesh = atoms.info["kpts"]
            spec = self._spec_for(atoms, mesh)
            atoms.calc = calculator = factories.call_factory(self._factory, spec, self._device)
            if "kpts" not in self._takes:
                _set_mesh(calculator, mesh)
            energy = float(atoms.get_potential_energy())
        else:
            calculator, energy = self.calculator, self._model.plain(atoms)
        for member in _members(calculator):
            # VASP gives an energy when it runs out of steps, and says so only here.
            converged = getattr(member, "converged", None)
            if converged is not None and not converged:
                raise CleavageError("the calculation did not converge")
        if not math.isfinite(energy):
            raise CleavageError(f"the energy is {energy}")
        return energy

    def _spec_for(self, atoms: Atoms, mesh: tuple[int, ...]) -> ModelSpec:
        offered = {"kpts": mesh, "atoms": atoms}
        return replace(
            self._spec, options=self._spec.options | {k: offered[k] for k in self._takes}
        )


def _members(calculator: Any) -> Iterator[Any]:
    """A calculator, and those inside it if it is one of ASE's sums or its DFTD3."""
    yield calculator
    inner = list(getattr(getattr(calculator, "mixer", None), "calcs", ()))
    for member in [*inner, vars(calculator).get("dft")]:
        if hasattr(member, "get_potential_energy"):
            yield from _members(member)


def _modules(calculator: Any) -> set[str]:
    return {part for kind in type(calculator).__mro__ for part in kind.__module__.split(".")}


def _has_kpts(calculator: Any) -> bool:
    return (
        isinstance(calculator, GenericFileIOCalculator)  # Espresso and others declare nothing.
        or bool({"gpaw", "vasp"} & _modules(calculator))
        or "kpts" in getattr(calculator, "default_parameters", {})
        or "kpts" in inspect.signature(type(calculator).__init__).parameters
        or isinstance(getattr(calculator, "parameters", None), Mapping)
        and "kpts" in calculator.parameters
    )


def _set_mesh(calculator: Any, mesh: tuple[int, ...]) -> None:
    for member in filter(_has_kpts, _members(calculator)):
        for rival in ("kspacing", "k_grid", "k_grid_density"):
            if _parameters(member).get(rival):
                raise CleavageError(
                    f"Leave out `{rival}`: it would replace each structure's k-mesh."
                )
        centred = {"size": mesh, "gamma": True}
        if isinstance(member, GenericFileIOCalculator):
            member.parameters["kpts"] = mesh
        elif "gpaw" in _modules(member) and hasattr(member, "params"):  # GPAW refuses `set`.
            member.params = type(member.params)(**member.params.todict() | {"kpts": centred})
        elif "gpaw" in _modules(member):
            member.parameters["kpts"] = centred
        elif "vasp" in _modules(member):
            member.set(kpts=mesh, gamma=True)
        else:
            member.set(kpts=mesh)
            if "kpts" in vars(member):
                member.kpts = mesh


def _parameters(calculator: Any) -> dict[str, Any]:
    found: Any = getattr(calculator, "parameters", {})
    found = found.todict() if hasattr(found, "todict") else found
    items = found.items() if isinstance(found, Mapping) else ()
    return {key: value for key, value in items if not _UNRECORDED.search(str(key))}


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
