"""The one form of a data set, whatever its suite: rows, each a weighted sum of energies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.table import Table


class Term(NamedTuple):
    structure: Structure
    weight: float
    bulk: bool = False  # Bulk cells of one group that are the same crystal are computed once.


@dataclass(frozen=True, slots=True)
class Row:
    """What a reader yields. The row's value is the sum of each term's weight times its energy.

    The first term is the row's own structure, the one that is timed and shown. Rows that hold
    the same Structure object share its calculation.
    """

    id: str
    group: str  # A shard or a sample holds whole groups: materials or curves.
    terms: Sequence[Term]
    reference: float = float("nan")
    labels: Mapping[str, str | float | bool] = field(default_factory=dict)
    #: The reference forces on the row's own structure, in eV/Å.
    forces: np.ndarray | None = None
    #: Where the reference has that structure's atoms once they are relaxed.
    relaxed: np.ndarray | None = None


@dataclass(frozen=True)
class Contents:
    rows: Sequence[Row]
    notes: Sequence[str] = ()  # shown with every run on the set
    version: str | None = None


@dataclass(frozen=True)
class Source:
    """What the user asked for, in a form that another process can open again."""

    location: str  # a built-in name or an absolute path
    unit: str | None = None
    drop_hubbard: bool = False


class Dataset:
    def __init__(self, table: Table, arrays: Mapping[str, np.ndarray], folder: Path | None) -> None:
        self.table = table
        #: Where it is in the cache, if that could be written.
        self.folder = folder
        self.stored = Batch.from_arrays(arrays, "stored")
        #: The primitive cell of each stored structure.
        self.reduced = Batch.from_arrays(arrays, "reduced")
        #: Whether that cell has fewer atoms.
        self.shrinks = self.reduced.sizes < self.stored.sizes
        #: For each structure, the first one that is the same crystal.
        self.twin = arrays["twin"]
        self.is_bulk = arrays["is_bulk"]
        #: Each row's own structure, and whether it has reference forces.
        self.own_structure = arrays["term_structure"][arrays["term_starts"][:-1]]
        self.has_forces = np.diff(arrays["force_starts"]) > 0
        self._arrays = arrays

    def reference_forces(self, row: int) -> np.ndarray | None:
        span = slice(*self._arrays["force_starts"][row : row + 2])
        return self._arrays["forces"][span] if self.has_forces[row] else None

    def relaxed_positions(self, row: int) -> np.ndarray:
        return self._arrays["relaxed"][slice(*self._arrays["relaxed_starts"][row : row + 2])]

    def terms(self, row: int) -> list[tuple[int, float]]:
        """A row's (structure number, weight) pairs."""
        span = slice(*self._arrays["term_starts"][row : row + 2])
        structures, weights = self._arrays["term_structure"], self._arrays["term_weight"]
        return list(zip(structures[span].tolist(), weights[span].tolist(), strict=True))

    def structures_of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every term of these rows: its row, and its structure's number."""
        owners = np.repeat(np.arange(len(self.table)), np.diff(self._arrays["term_starts"]))
        wanted = np.isin(owners, rows)
        return owners[wanted], self._arrays["term_structure"][wanted]

    def structures(self, row: int) -> list[Structure]:
        """A row's structures as stored, such as a slab and its bulk."""
        return [self.stored[index] for index, _ in self.terms(row)]
