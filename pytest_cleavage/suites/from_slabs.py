"""A suite that makes its rows from the slabs of any cleavage set."""

import functools
from pathlib import Path
from typing import ClassVar

from pytest_cleavage.core.table import Table
from pytest_cleavage.data import inputs, records
from pytest_cleavage.data.dataset import Contents, Dataset, Source
from pytest_cleavage.data.store import convert_once
from pytest_cleavage.suites.base import Suite


class FromSlabs(Suite):
    reads_paths = from_slabs = True
    in_all = False
    #: That of its first named set. The others are the cleavage suite's.
    own_file: ClassVar[Path]

    def open(self, source: Source) -> Dataset:
        named = {self.named_data[0]: self.own_file, **inputs.EMBEDDED}
        path = named.get(source.location, Path(source.location))
        name = source.location if source.location in named else inputs.stem(path)
        fingerprint = inputs.fingerprint(path, records.kinds(path))
        key = [fingerprint, source.unit, source.drop_hubbard, self.name]
        return convert_once(name, key, functools.partial(self.read, path, source))

    def read(self, path: Path, source: Source) -> Contents:
        raise NotImplementedError

    def place(self, table: Table) -> str:
        return f"{self.name}-{table.name}"

    def sample_size(self, table: Table) -> int:
        return len(table.groups)
