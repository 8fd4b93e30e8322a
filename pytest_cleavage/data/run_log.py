"""What a DFT code's output says about its own run."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_cleavage.data import inputs

# What codes write when they give up. Most still print an energy.
_GAVE_UP = re.compile(
    "|".join(
        [
            "EDIFF was not reached|hard stop was set",  # VASP
            "convergence NOT achieved|Maximum CPU time exceeded",  # Quantum ESPRESSO
            "Did not converge",  # GPAW
            "SCF run NOT converged",  # CP2K
            "SCF_NOT_CONV",  # SIESTA
            "was not enough SCF cycles to converge",  # ABINIT
            "SELF-CONSISTENCY CYCLE DID NOT CONVERGE",  # FHI-aims
            "SCF cycles performed but system has not reached the groundstate",  # CASTEP
            "SCC is NOT converged",  # DFTB+
            "Reached self-consistent loops maximum",  # Elk and exciting
        ]
    )
)
_NUMBER = r"(\d*\.\d+(?:E[-+]\d+)?|NaN|\*+)"
_VASP_STEP_LIMIT = re.compile(r'\bNELM(?:\s*=|">)\s*(\d+)')
#: The settings that put energies on another scale, as VASP and Quantum ESPRESSO print them.
_SETTINGS = {
    **{
        name: rf'\b{name}(?:\s*=|">)\s*([\w.-]+)'
        for name in ("ENCUT", "GGA", "METAGGA", "IVDW", "LHFCALC")
    },
    "Hubbard U": r'\bLDAUU(?:\s*=|">)([\d. ]+)',
    "cutoff": r"kinetic-energy cutoff\s*=\s*(\S+)",
    "functional": r"Exchange-correlation\s*=\s*(\S+)",
}
_POTENTIALS = re.compile(r"(?:TITEL\s*=|<c>)\s*(PAW\S* \S+ [^\s<]+)|MD5 check sum: (\w+)")


def settings(text: str) -> dict[str, str]:
    """Empty for the output of any other code."""
    if not (_VASP_STEP_LIMIT.search(text) or "Program PWSCF" in text):
        return {}
    found = {name: re.search(pattern, text) for name, pattern in _SETTINGS.items()}
    words = {name: match[1].upper().split() if match else [] for name, match in found.items()}
    # The same number may be printed with other decimals, and a switch that is off not at all.
    tidy = {
        name: {re.sub(r"(\.\d*?)0*$", r"\1", w).strip(".") for w in own}
        for name, own in words.items()
    }
    off = {"0", "F", "FALSE", "--", "NONE", "PE"}
    potentials = {"".join(each) for each in _POTENTIALS.findall(text)}
    named = {name: own - off for name, own in tidy.items()} | {"pseudopotentials": potentials}
    return {name: " ".join(sorted(own)) or "unset" for name, own in named.items()}


def read(path: Path) -> str:
    with inputs.OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
        return stream.read().decode("latin-1")  # A result may be binary, such as a trajectory.


def converged(text: str) -> bool:
    return not (_GAVE_UP.search(text) or _vasp_ran_out(text) or _espresso_fell_short(text))


def dipole_corrected(text: str) -> bool | None:
    """None if the output does not say."""
    if _VASP_STEP_LIMIT.search(text):
        return bool(re.search(r'\bLDIPOL(?:\s*=|">)\s*\.?T', text))
    if "Program PWSCF" in text:
        return "Computed dipole along edir" in text
    return True if "dipolelayer" in text else None  # ASE's files hold GPAW's parameters.


def _vasp_ran_out(text: str) -> bool:
    """VASP 5, and vasprun.xml in any version, show it only by using every step that they may."""
    limit = _VASP_STEP_LIMIT.search(text)
    steps = re.findall(r"Iteration\s*\d+\(\s*(\d+)\)", text) or [text.count("<scstep>")]
    return limit is not None and int(steps[-1]) >= int(limit[1])


def _espresso_fell_short(text: str) -> bool:
    """With `scf_must_converge=.false.`, pw.x says "achieved" whatever its error is."""
    thresholds = re.findall(r"convergence threshold\s*=\s*(\d\.\d+E[-+]\d+)", text)
    errors = re.findall(rf"estimated scf accuracy\s*<\s*{_NUMBER}", text)
    if not (thresholds and errors):
        return False
    # The threshold is printed to two digits, and the error to eight decimals.
    return "*" in errors[-1] or not float(errors[-1]) <= 1.05 * float(thresholds[-1]) + 5e-9
