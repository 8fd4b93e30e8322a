"""Each code's dipole correction, for a slab in the middle of its cell with its normal along z."""

from __future__ import annotations

from typing import Any

GPAW: dict[str, Any] = {"poissonsolver": {"dipolelayer": "xy"}}
VASP: dict[str, Any] = {"ldipol": True, "idipol": 3, "dipol": [0.5, 0.5, 0.5]}


def espresso(height: float) -> dict[str, Any]:
    """The potential steps over 1 Å in the middle of the vacuum. `height` is the cell's, in Å."""
    width = round(1 / float(height), 3)  # ASE would write a NumPy number as `np.float64(...)`.
    return {
        "control": {"tefield": True, "dipfield": True},
        "system": {"edir": 3, "eamp": 0.0, "emaxpos": round(1 - width / 2, 4), "eopreg": width},
    }


def instructions(height: float) -> str:
    """For a job's folder."""
    step = espresso(height)["system"]
    return f"""\
This slab is polar. Run it with a dipole correction along z. The vacuum's middle is at z = 0.

VASP, in INCAR:
  LDIPOL = .TRUE.
  IDIPOL = 3
  DIPOL = 0.5 0.5 0.5

Quantum ESPRESSO:
  in &CONTROL: tefield = .true., dipfield = .true.
  in &SYSTEM: edir = 3, eamp = 0, emaxpos = {step["emaxpos"]}, eopreg = {step["eopreg"]}

GPAW:
  atoms.pbc[2] = False
  GPAW(..., poissonsolver={GPAW["poissonsolver"]})
"""
