"""A surface to be labelled, and its text in a data set's layout."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms

from pytest_cleavage.core import files
from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.core.structure import Structure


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

    @property
    def id(self) -> str:
        return f"{self.material}/{','.join(map(str, self.miller))}/{self.term}"

    @property
    def labels(self) -> dict[str, Any]:
        return {"mpid": self.material, "miller": " ".join(map(str, self.miller)), "term": self.term}

    def cleavage_energy(self, energies: Mapping[str, float]) -> float:
        """In eV/Å², from total energies by calculation key."""
        slab, bulk = self.slab.structure, self.bulk.structure
        area = float(np.linalg.norm(np.cross(*slab.cell[:2])))
        excess = energies[self.slab.key] - len(slab) / len(bulk) * energies[self.bulk.key]
        return excess / (2 * area)


def calculations(surfaces: Iterable[Surface]) -> dict[str, tuple[str, Calculation]]:
    """Each distinct calculation by key, with a name for messages."""
    found: dict[str, tuple[str, Calculation]] = {}
    for surface in surfaces:
        found.setdefault(surface.bulk.key, (f"{surface.id.rpartition('/')[0]}/bulk", surface.bulk))
        found.setdefault(surface.slab.key, (surface.id, surface.slab))
    return found
