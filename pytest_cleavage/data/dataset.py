"""The one form of a data set, whatever its suite: rows, each a weighted sum of energies."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_cleavage.structure import Structure

SLABS_PER_SHARD = 256
FEWEST_SHARDS = 8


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
    group: str  # A shard or a sample holds whole groups: for `cleavage`, materials.
    terms: Sequence[Term]
    reference: float = float("nan")
    labels: Mapping[str, str | float | bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """What the user asked for, in a form that another process can open again."""

    location: str  # a built-in name or an absolute path
    unit: str | None = None
    drop_hubbard: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """A data set's rows without their structures, sorted by group and id.

    The columns are `id`, `group`, `reference` (NaN if there is none), `elements` (symbols with
    spaces between), `cost` (atoms as stored) and the suite's labels.
    """

    name: str
    digest: str
    columns: Mapping[str, np.ndarray]
    notes: Sequence[str] = ()
    published: bool = False  # whether this is the data of the cleavage paper's Table 2

    def __len__(self) -> int:
        return len(self.columns["id"])

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    @functools.cached_property
    def ids(self) -> list[str]:
        return self["id"].tolist()

    @functools.cached_property
    def starts(self) -> np.ndarray:
        """The first row of each group."""
        names = self["group"]
        return np.flatnonzero(np.r_[len(names) > 0, names[1:] != names[:-1]])

    @functools.cached_property
    def group_numbers(self) -> np.ndarray:
        """The group of each row."""
        return np.searchsorted(self.starts, np.arange(len(self)), side="right") - 1

    @functools.cached_property
    def groups(self) -> list[np.ndarray]:
        """The row numbers of each group."""
        return np.split(np.arange(len(self)), self.starts)[1:]

    def take(self, rows: np.ndarray) -> Table:
        """Some rows, by sorted row numbers or a mask. The digest stays the whole set's."""
        if rows.dtype == bool and rows.all():
            return self  # What was worked out for this table is then not worked out again.
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(self.name, self.digest, columns, self.notes, self.published)

    def values(self, by_id: Mapping[str, float]) -> np.ndarray:
        """A mapping's values in row order, with NaN for the rows that it lacks."""
        return np.array([by_id.get(row, np.nan) for row in self.ids], dtype=float)


class Structures:
    """Many structures in four flat arrays, which may be mapped from disk."""

    PARTS = ("numbers", "positions", "cells", "starts")

    def __init__(self, arrays: Mapping[str, np.ndarray], prefix: str) -> None:
        self._numbers, self._positions, self._cells, self._starts = (
            arrays[f"{prefix}_{part}"] for part in self.PARTS
        )

    @classmethod
    def pack(cls, structures: Sequence[Structure], prefix: str) -> dict[str, np.ndarray]:
        arrays = (
            np.concatenate([structure.numbers for structure in structures]).astype(np.uint8),
            np.concatenate([structure.positions for structure in structures]),
            np.array([structure.cell for structure in structures]),
            np.cumsum([0, *map(len, structures)]),
        )
        return {f"{prefix}_{part}": array for part, array in zip(cls.PARTS, arrays, strict=True)}

    def __getitem__(self, index: int) -> Structure:
        atoms = slice(self._starts[index], self._starts[index + 1])
        return Structure(self._numbers[atoms], self._positions[atoms], self._cells[index])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self._starts)


class Dataset:
    def __init__(self, table: Table, arrays: Mapping[str, np.ndarray], folder: Path) -> None:
        self.table = table
        self.folder = folder
        self.stored = Structures(arrays, "stored")
        #: The primitive cell of each stored structure.
        self.reduced = Structures(arrays, "reduced")
        #: For each structure, the first one that is the same crystal.
        self.twin = arrays["twin"]
        self.is_bulk = arrays["is_bulk"]
        self._arrays = arrays

    def terms(self, row: int) -> list[tuple[int, float]]:
        """A row's (structure number, weight) pairs."""
        span = slice(*self._arrays["term_starts"][row : row + 2])
        structures, weights = self._arrays["term_structure"], self._arrays["term_weight"]
        return list(zip(structures[span].tolist(), weights[span].tolist(), strict=True))

    def structures(self, row: int) -> list[Structure]:
        """A row's structures as stored: for `cleavage`, the slab and its bulk."""
        return [self.stored[index] for index, _ in self.terms(row)]


def deal(table: Table, groups: Iterable[np.ndarray], hands: int) -> list[list[np.ndarray]]:
    """Deal whole groups into hands of about equal cost. The result depends on the data alone."""
    cost = table["cost"]
    dealt: list[list[np.ndarray]] = [[] for _ in range(hands)]
    lightest = [(0, hand) for hand in range(hands)]
    for size, _, group in sorted((-int(cost[g].sum()), int(g[0]), g) for g in groups):
        total, hand = lightest[0]
        dealt[hand].append(group)
        heapq.heapreplace(lightest, (total - size, hand))
    return dealt


def shards(table: Table, groups: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The row numbers of each shard."""
    wanted = max(FEWEST_SHARDS, sum(map(len, groups)) // SLABS_PER_SHARD)
    hands = deal(table, groups, min(wanted, len(groups)))
    return [np.sort(np.concatenate(hand)) for hand in hands]
