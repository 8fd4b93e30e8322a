"""What a training set holds, and where each row of a test set stands to it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.table import Table

COLUMN = "training_set"
#: The names of the three slices, and what they hold.
GROUPS = {
    "trained-slabs": "materials whose slabs are in the training set",
    "trained-elements": "other materials of its elements",
    "untrained": "materials with other elements",
}


@dataclass(frozen=True)
class TrainedOn:
    elements: list[str]
    #: Of the slabs in it, the formulas in their lowest terms.
    slabs: list[str]

    @classmethod
    def read(cls, paths: Sequence[Path]) -> TrainedOn:
        """The answer is kept until a file's size or time changes."""
        from pytest_cleavage.data import loose, slab_record  # Slow to import.

        found = {file: file.stat() for path in paths for file in loose.files_in(path)}
        stamps = [
            (str(f.resolve()), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in found.items()
        ]
        kept = files.cache_dir("training-sets") / files.checksum(stamps)
        with suppress(OSError, ValueError):
            return msgspec.json.decode(kept.read_bytes(), type=cls)
        elements, slabs = set(), set()
        for frame in loose.read(paths):
            elements |= frame.given.elements
            formula = slab_record.formula(frame.given, empirical=True)
            if formula and formula not in slabs and frame.kind == "slab":
                slabs.add(formula)
        if not elements:
            raise CleavageError(f"The training set {paths[0]} holds no structure.")
        made = cls(sorted(elements), sorted(slabs))
        with suppress(CleavageError):
            files.write_text(kept, msgspec.json.encode(made).decode())
        return made

    def groups(self, table: Table) -> np.ndarray:
        known = set(self.elements)
        has_elements = [known.issuperset(text.split()) for text in table["elements"].tolist()]
        slabs, elements, rest = GROUPS
        return np.select(
            [np.isin(table["formula"], self.slabs), has_elements], [slabs, elements], rest
        )
