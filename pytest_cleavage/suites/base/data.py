"""The part of a suite that makes its rows."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.core.table import Table
from pytest_cleavage.data.dataset import Dataset, Source
from pytest_cleavage.data.rattled import Rattled
from pytest_cleavage.models.task import ENERGIES, Task


class Data:
    name: ClassVar[str]
    #: The sets that are known by name. The first is the default.
    named_data: ClassVar[Sequence[str]]
    #: What a row is called, and the unit of its value.
    noun: ClassVar[str]
    unit: ClassVar[str]
    #: Whether --cleavage-data may give it a path.
    reads_paths: ClassVar[bool] = False
    #: The named sets that are downloaded, by the word for them in `pytest-cleavage fetch`.
    downloads: ClassVar[Mapping[str, str]] = {}
    #: Whether each row is a slab and its bulk, and each group a material. Only such a suite is
    #: given to users' fixtures.
    has_slabs: ClassVar[bool] = False
    #: Whether it makes its rows from any cleavage set.
    from_slabs: ClassVar[bool] = False
    #: What is asked of the model for each row's own structure.
    task: ClassVar[Task] = ENERGIES

    @property
    def reads_slabs(self) -> bool:
        """Only such a suite is sampled."""
        return self.has_slabs or self.from_slabs

    def open(self, source: Source) -> Dataset:
        raise NotImplementedError

    def rattled(self, source: Source) -> Mapping[str, Rattled]:
        """More structures to audit, by name, for elements on which the set has no forces."""
        return {}

    def wider_data(self, source: Source) -> str | None:
        """A named set that covers more elements than this one."""
        return None

    def place(self, table: Table) -> str:
        """What follows the model's name in the ids of shards, gates and timings."""
        return f"{self.name}-{table.name}" if self.reads_paths else self.name

    def slices(self, table: Table) -> Mapping[str, np.ndarray]:
        """Masks of rows by name, which a limit or a tolerance can be put on."""
        return {}

    def format_row(self, dataset: Dataset, row: int) -> str:
        """A row's structures as extxyz, each with its weight in the row's value."""
        return "".join(
            format_frame(dataset.stored[index], {"id": dataset.table.ids[row], "weight": weight})
            for index, weight in dataset.terms(row)
        )
