"""A surface to be labelled, and its text in a data set's layout."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from ase.data import chemical_symbols

from pytest_cleavage import files
from pytest_cleavage.structure import Structure


@dataclass(frozen=True, eq=False)
class Calculation:
    structure: Structure
    kpts: tuple[int, ...]

    @functools.cached_property
    def key(self) -> str:
        """The same for the same atoms, cell and mesh, to the precision of a written file."""
        return files.checksum(self.frame())[:32]

    def frame(self, **info: object) -> str:
        """The structure as extxyz."""
        structure = self.structure
        pairs = {
            "Lattice": " ".join(_decimals(structure.cell.flat)),
            **info,
            "kpts": " ".join(map(str, self.kpts)),
            "pbc": "T T T",
        }
        comment = " ".join(f"{key}={_value(value)}" for key, value in pairs.items())
        lines = [str(len(structure)), f"{comment} Properties=species:S:1:pos:R:3"]
        for number, position in zip(structure.numbers, structure.positions, strict=True):
            columns = (f"{text:>16}" for text in _decimals(position))
            lines.append(" ".join([f"{chemical_symbols[number]:2}", *columns]))
        return "\n".join(lines) + "\n"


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
    def labels(self) -> dict[str, object]:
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


def _decimals(values: Iterable[float]) -> list[str]:
    return [f"{value:z.10f}" for value in values]


def _value(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    # Readers of extxyz disagree about escapes, so the text is made to need none.
    return '"' + " ".join(value.replace('"', "'").replace("\\", "/").split()) + '"'
