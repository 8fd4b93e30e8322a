"""The PBE recipe that labelled `core`. It runs in GPAW's interpreter."""

from __future__ import annotations

import warnings
from typing import Any

from ase import Atoms
from ase.calculators.calculator import Calculator

from pytest_cleavage.core.errors import CleavageError

SETTINGS = {
    "mode": {"name": "pw", "ecut": 450},
    "xc": "PBE",
    "spinpol": False,
    "occupations": {"name": "marzari-vanderbilt", "width": 0.2},
    "eigensolver": "davidson",  # RMM-DIIS diverges on some slabs.
    "convergence": {"energy": 2e-5, "density": 3e-3, "eigenstates": 1e-3},
}


class Recipe(Calculator):
    """Keywords replace those of `SETTINGS`, and go to GPAW."""

    implemented_properties = ["energy"]
    default_parameters = {**SETTINGS, "kpts": (1, 1, 1), "txt": None}

    def __init__(self, **settings: Any) -> None:
        try:
            import gpaw
        except ImportError as error:
            raise CleavageError(
                f"GPAW cannot be imported ({error}). Install it with\n"
                "  conda create -p ./gpaw-env -c conda-forge gpaw=26.7\n"
                "and add --python ./gpaw-env."
            ) from error
        warnings.filterwarnings("ignore", module=r"gpaw\.utilities\.gpts")  # It mends its grid.
        super().__init__(**settings)
        self.labelled_by = f"GPAW {gpaw.__version__}, {self.parameters['xc']}"

    def calculate(self, atoms: Atoms, *_: Any) -> None:
        from gpaw import GPAW, ConvergenceError

        super().calculate(atoms)
        settings = {**self.parameters, "kpts": {"size": self.parameters["kpts"], "gamma": True}}
        try:
            energy = GPAW(**settings).get_potential_energy(atoms.copy())
        except ConvergenceError as error:
            raise CleavageError("the calculation did not converge") from error
        except Exception:
            # GPAW's symmetry analysis raises on a few cells. Symmetry only saves time.
            settings["symmetry"] = {"point_group": False}
            energy = GPAW(**settings).get_potential_energy(atoms.copy())
        self.results = {"energy": energy}
