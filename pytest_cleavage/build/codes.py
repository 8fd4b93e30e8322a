"""In the model process: how each DFT code's ASE calculator is given a mesh and a correction."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ase import Atoms
from ase.calculators.genericfileio import GenericFileIOCalculator
from ase.io.espresso import Namelist

from pytest_cleavage.build import dipole
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import run_log

# Parameters that do not change an energy, and those that must not be written into a data set.
_UNRECORDED = re.compile(r"^(kpts|txt|label|directory)$|token|secret|password|api_?key", re.I)


def members(calculator: Any) -> Iterator[Any]:
    """A calculator, and those inside it if it is one of ASE's sums or its DFTD3."""
    yield calculator
    inner = list(getattr(getattr(calculator, "mixer", None), "calcs", ()))
    for member in [*inner, vars(calculator).get("dft")]:
        if hasattr(member, "get_potential_energy"):
            yield from members(member)


def parameters(calculator: Any) -> dict[str, Any]:
    found: Any = getattr(calculator, "parameters", {})
    found = found.todict() if hasattr(found, "todict") else found
    items = found.items() if isinstance(found, Mapping) else ()
    return {key: value for key, value in items if not _UNRECORDED.search(str(key))}


def has_mesh(calculator: Any) -> bool:
    return any(map(_has_kpts, members(calculator)))


def set_mesh(calculator: Any, mesh: tuple[int, ...]) -> None:
    for member in filter(_has_kpts, members(calculator)):
        for rival in ("kspacing", "k_grid", "k_grid_density"):
            if parameters(member).get(rival):
                raise CleavageError(
                    f"Leave out `{rival}`: it would replace each structure's k-mesh."
                )
        if _code(member) == "gpaw":
            _set(member, kpts={"size": mesh, "gamma": True})
        elif _code(member) == "vasp":
            _set(member, kpts=mesh, gamma=True)
        else:
            _set(member, kpts=mesh)
            if "kpts" in vars(member):
                member.kpts = mesh


def can_correct_dipole(calculator: Any) -> bool:
    return has_mesh(calculator) and all(map(_code, filter(_has_kpts, members(calculator))))


def correct_dipole(calculator: Any, slab: Atoms) -> None:
    for member in members(calculator):
        if _code(member) in ("gpaw", "gpaw_recipe"):
            slab.pbc[2] = False  # GPAW puts the layer across the one axis that is not periodic.
            _set(member, **dipole.GPAW)
        elif _code(member) == "vasp":
            _set(member, **dipole.VASP)
        elif _code(member) == "espresso":
            _set_namelists(member, dipole.espresso(slab.cell[2, 2]))


def ask_for_forces(calculator: Any) -> None:
    """pw.x prints none unless its input says so, whatever ASE is asked for."""
    for member in members(calculator):
        if _code(member) == "espresso":
            _set_namelists(member, {"control": {"tprnfor": True}})


def converged(calculator: Any) -> bool:
    """Codes give an energy when they run out of steps. VASP's calculator has a flag for it."""
    for member in members(calculator):
        flag = getattr(member, "converged", None)
        if flag is not None and not flag:
            return False
        if isinstance(member, GenericFileIOCalculator):
            output = member.directory / getattr(member.template, "outputname", "")
            if output.is_file() and not run_log.converged(run_log.read(output)):
                return False
    return True


def _code(calculator: Any) -> str | None:
    modules = {part for kind in type(calculator).__mro__ for part in kind.__module__.split(".")}
    return next((n for n in ("gpaw", "gpaw_recipe", "vasp", "espresso") if n in modules), None)


def _has_kpts(calculator: Any) -> bool:
    return (
        isinstance(calculator, GenericFileIOCalculator)  # Espresso and others declare nothing.
        or _code(calculator) in ("gpaw", "vasp")
        or "kpts" in getattr(calculator, "default_parameters", {})
        or "kpts" in inspect.signature(type(calculator).__init__).parameters
        or isinstance(getattr(calculator, "parameters", None), Mapping)
        and "kpts" in calculator.parameters
    )


def _set_namelists(espresso: Any, sections: Mapping[str, Mapping[str, Any]]) -> None:
    namelists = Namelist(copy.deepcopy(espresso.parameters.get("input_data")))
    namelists.to_nested("pw")
    for name, values in sections.items():
        namelists[name].update(values)
    espresso.parameters["input_data"] = namelists


def _set(calculator: Any, **settings: Any) -> None:
    """GPAW and ASE's newer calculators refuse `set`."""
    if _code(calculator) == "gpaw" and hasattr(calculator, "params"):
        calculator.params = type(calculator.params)(**calculator.params.todict() | settings)
    elif _code(calculator) == "gpaw" or isinstance(calculator, GenericFileIOCalculator):
        calculator.parameters.update(settings)
    else:
        calculator.set(**settings)
