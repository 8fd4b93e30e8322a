"""A surface to be labelled, and its text in a data set's layout."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms

from pytest_cleavage.core import files
from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import separation

#: The default meshes, in Å. On that of a compound, Al (100) is 3% too low and Be (001) 6%.
K_LENGTH, K_LENGTH_OF_ELEMENT = 27, 40
#: From this opening, in Å, no band disperses across the gap.
_APART = 4.0


@dataclass(frozen=True, eq=False)
class Calculation:
    structure: Structure
    kpts: tuple[int, ...]
    #: A polar slab is computed with a dipole correction.
    polar: bool = False
    #: Where an SCF starts, in Bohr magnetons, if the crystal's file has any.
    moments: np.ndarray | None = None

    @functools.cached_property
    def key(self) -> str:
        """The same for the same atoms, cell, mesh and correction, to a written file's precision."""
        return files.checksum(self.frame())[:32]

    def frame(self, vectors: Mapping[str, np.ndarray] | None = None, **info: Any) -> str:
        """The structure as extxyz."""
        info["kpts"] = " ".join(map(str, self.kpts))
        if self.polar:
            info["polar"] = True
        moments = {} if self.moments is None else {"initial_magmoms": self.moments}
        return format_frame(self.structure, info, {**moments, **(vectors or {})}, decimals=10)

    def atoms(self) -> Atoms:
        atoms = self.structure.atoms()
        atoms.set_initial_magnetic_moments(self.moments)
        if self.structure.fixed is not None:
            atoms.set_constraint(FixAtoms(mask=self.structure.fixed.all(axis=1)))
        return atoms


@dataclass(frozen=True, eq=False)
class Surface:
    material: str
    miller: tuple[int, ...]
    term: int
    slab: Calculation
    bulk: Calculation  # shared by the terminations of a plane
    #: The crystal pulled apart across the slab's faces, by the opening in Å.
    curve: Mapping[float, Calculation] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{self.material}/{','.join(map(str, self.miller))}/{self.term}"

    @property
    def labels(self) -> dict[str, Any]:
        return {"mpid": self.material, "miller": " ".join(map(str, self.miller)), "term": self.term}

    @property
    def area(self) -> float:
        return float(np.linalg.norm(np.cross(*self.slab.structure.cell[:2])))

    def with_curve(self, k_length: float) -> Surface:
        """A polar slab gets none, since a narrow gap has no room for a dipole correction."""
        if self.slab.polar:
            return self
        slab, bulk = self.slab.structure, self.bulk.structure
        plane, span = slab.cell[:2], len(slab) / len(bulk) * bulk.cell[2]
        span = span - np.rint(span[:2] @ np.linalg.inv(plane[:, :2]) - 1e-3) @ plane
        crystal = Structure(slab.numbers, slab.positions, np.array([*plane, span]))
        across = math.ceil(k_length / span[2])
        curve = {
            opening: replace(
                self.slab,
                structure=separation.opened(crystal, opening),
                kpts=(*self.slab.kpts[:2], across if opening < _APART else 1),
            )
            for opening in separation.LABELLED
        }
        return replace(self, curve=curve)

    def cleavage_energy(self, energies: Mapping[str, float]) -> float:
        """In eV/Å², from total energies by calculation key."""
        slab, bulk = self.slab.structure, self.bulk.structure
        excess = energies[self.slab.key] - len(slab) / len(bulk) * energies[self.bulk.key]
        return excess / (2 * self.area)

    def curve_labels(self, energies: Mapping[str, float]) -> dict[str, str]:
        """The keys that hold the curve in a data set, if there is one."""
        if not self.curve:
            return {}
        rises = (energies[each.key] - energies[self.curve[0].key] for each in self.curve.values())
        return {
            "openings": " ".join(f"{opening:g}" for opening in self.curve),
            "ref_decohesion": " ".join(f"{rise / self.area:.7f}" for rise in rises),
        }


def calculations(surfaces: Iterable[Surface]) -> dict[str, tuple[str, Calculation]]:
    """Each distinct calculation by key, with a name for messages."""
    found: dict[str, tuple[str, Calculation]] = {}
    for surface in surfaces:
        found.setdefault(surface.bulk.key, (f"{surface.id.rpartition('/')[0]}/bulk", surface.bulk))
        found.setdefault(surface.slab.key, (surface.id, surface.slab))
        for opening, each in surface.curve.items():
            found.setdefault(each.key, (f"{surface.id}/{opening:g}", each))
    return found
