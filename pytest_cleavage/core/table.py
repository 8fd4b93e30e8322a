"""A data set's rows without their structures."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

_DFT = re.compile(
    r"DFT|GPAW|VASP|espresso|pw\.x|CP2K|ABINIT|CASTEP|aims|SIESTA|PBE|SCAN|LDA|HSE", re.IGNORECASE
)
#: How `build` and `init` describe a calculator that is no DFT code.
_POTENTIAL = re.compile("no k-mesh|weights [0-9a-f]{12}|^the model ")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows sorted by group and id.

    The columns are `id`, `group`, `reference` (NaN if there is none), `elements` (symbols with
    spaces between), `cost` (atoms as stored), `structures` (a hash of all that the row's value
    is computed from; results before 0.3 lack it) and the suite's labels.
    """

    name: str
    #: A hash of the ids, the structures and the references.
    digest: str
    columns: Mapping[str, np.ndarray]
    notes: Sequence[str] = ()
    #: A hash of the weights with which energies make a row. Files of format 1 may have none.
    terms_digest: str | None = None
    #: As the set gives it, if it does.
    version: str | None = None

    def is_same_data(self, digest: str, terms_digest: str | None) -> bool:
        return digest == self.digest and len({terms_digest, self.terms_digest} - {None}) < 2

    @property
    def structure_hashes(self) -> dict[str, str]:
        """By id."""
        hashes = self["structures"].tolist() if "structures" in self.columns else []
        return dict(zip(self.ids, hashes, strict=False))

    @property
    def labelled_by(self) -> str:
        """What made the references, if the set says."""
        said = (note.partition("labelled by ") for note in self.notes)
        return next((text for before, found, text in said if found and not before), "")

    @property
    def reference_name(self) -> str:
        """DFT, unless the set says that something else made its references."""
        said = self.labelled_by or "DFT"
        if _POTENTIAL.search(said):
            return "model-labelled"
        return "DFT" if _DFT.search(said) else "reference"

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
            return self  # This keeps the cached properties.
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, columns=columns)

    def values(self, by_id: Mapping[str, float]) -> np.ndarray:
        """A mapping's values in row order, with NaN for the rows that it lacks."""
        return np.array([by_id.get(row, np.nan) for row in self.ids], dtype=float)
