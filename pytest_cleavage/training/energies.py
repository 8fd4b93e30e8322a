"""A frame's energies: which key, in what unit, and whether they are still raw."""

import functools
import math
import re
from typing import NamedTuple

from ase import units

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.data.xyz import to_float
from pytest_cleavage.training.frames import MARK, Frame

_USUAL_KEYS = ("energy", "ref_energy")
_IN_EV = {
    "ev": 1.0,
    "mev": 1e-3,
    **dict.fromkeys(("hartree", "hartrees", "ha", "eh", "au", "atomic"), units.Hartree),
    **dict.fromkeys(("rydberg", "rydbergs", "ry"), units.Rydberg),
    "kcal": units.kcal / units.mol,
    "kj": units.kJ / units.mol,
}
_PER_ATOM = re.compile(r"[-_ ]?(per[-_ ]?atom|/ ?atom|_pa$)")
#: As in MPtrj's corrected_total_energy and mp2020_corrected_energy, and OMat24's
#: energy_corrected_mp2020.
_CORRECTED = re.compile(r"^corrected_(total_)?energy|mp(2020)?_corrected|(?<!un)corrected_mp")
#: MPtrj derives these from its corrected energies.
_DERIVED = ("ef_per_atom", "e_per_atom_relaxed", "ef_per_atom_relaxed")
#: In eV for each atom. Energies that agree this well are one energy, written twice.
_SAME = 1e-3


class Energy(NamedTuple):
    stated: float
    #: The frame's total energy in eV, for each unit of the stated one.
    scale: float

    @property
    def total(self) -> float:
        return self.stated * self.scale

    def shifted(self, shift: float) -> float:
        """The value to state, once the total has changed by so many eV."""
        return round(self.stated + shift / self.scale, 10 if self.scale <= 1 else 12)


def choose_key(frame: Frame, named: str | None, option: str) -> str:
    """The key that was named with `option`, or else the only usual one that the frame has."""
    wanted = [named.lower()] if named else _USUAL_KEYS
    found = [key for key in wanted if key in frame.info]
    if len(found) == 1:
        return found[0]
    problem = f"both {' and '.join(found)}" if found else f"no {named or 'energy or REF_energy'}"
    raise CleavageError(
        f"{frame.where}: the frame has {problem}. Name the energy's key with {option}. "
        f"Its keys are {some(list(frame.info), 20) or 'none'}."
    )


def raw(frame: Frame, key: str, atoms: int) -> Energy:
    """An energy that has had no correction."""
    energy = _energy(frame, key, atoms)
    if not math.isfinite(energy.stated):
        raise CleavageError(
            f"{frame.where}: {key}={frame.info[key][:40]!r} is not a finite number."
        )
    if _is_corrected(frame, key, energy, atoms):
        raise CleavageError(
            f"{frame.where}: {key} has the Materials Project's corrections, so it is "
            "already shifted. Use the uncorrected energy."
        )
    return energy


def refuse_shifted(frame: Frame) -> None:
    if MARK in frame.info:
        raise CleavageError(
            f"{frame.where}: this frame is already shifted ({MARK}={frame.info[MARK][:40]}). "
            "Use the file that it was made from."
        )


def _energy(frame: Frame, key: str, atoms: int) -> Energy:
    stated, (size, unit) = _number(frame.info[key]), _unit(frame, key)
    per_atom = bool(_PER_ATOM.search(key) or _PER_ATOM.search(unit))
    if not per_atom and key not in _USUAL_KEYS and not _CORRECTED.search(key):
        # Its name may not say so, as `epa` does not.
        totals = (_number(frame.info.get(usual, "")) for usual in _USUAL_KEYS)
        per_atom = any(math.isclose(stated * atoms, total, rel_tol=1e-4) for total in totals)
    return Energy(stated, size * atoms if per_atom else size)


def _unit(frame: Frame, key: str) -> tuple[float, str]:
    """Its size in eV, and its text. One that the frame does not state is eV."""
    if sizes := _sizes(key):  # As in energy_hartree.
        return sizes[0], ""
    stated = {
        re.sub(r"[-_.]?units?$", "", k): text for k, text in frame.info.items() if "unit" in k
    }
    for name in (key, "energy", "e", ""):
        if name not in stated:
            continue
        sizes = _sizes(stated[name].lower().replace("a.u", "au"))
        if len(sizes) == 1:
            return sizes[0], stated[name].lower() if name else ""
        # A bare `units` may be about lengths alone.
        if name or sizes:
            raise CleavageError(
                f"{frame.where}: the unit of {key}, {stated[name][:40]!r}, is not one of eV, meV, "
                "hartree, rydberg, kcal/mol and kJ/mol."
            )
    return 1.0, ""


@functools.lru_cache(maxsize=64)
def _sizes(text: str) -> tuple[float, ...]:
    words = re.findall(r"[a-z]+", text)
    # A key such as atomic_energy or energy_au_slab names no unit.
    named = [word for word in words if word not in ("au", "atomic") or word == words[-1]]
    return tuple({_IN_EV[word] for word in named if word in _IN_EV})


def _is_corrected(frame: Frame, key: str, energy: Energy, atoms: int) -> bool:
    def agrees(other: str) -> bool:
        return abs(_energy(frame, other, atoms).total - energy.total) < _SAME * atoms

    if _CORRECTED.search(key) or key in _DERIVED:
        return True
    # MPtrj's energy_per_atom is corrected, though the energy beside it is not.
    if key == "energy_per_atom" and "energy" in frame.info and not agrees("energy"):
        return True
    # Where no correction was made, the corrected energy is the raw one.
    if "uncorrected" in key or frame.info.get("energy_adjustments_mp2020", "").endswith("[]"):
        return False
    return any(agrees(other) for other in frame.info if _CORRECTED.search(other))


def _number(text: str) -> float:
    try:
        return to_float(text)
    except ValueError:
        return math.nan
