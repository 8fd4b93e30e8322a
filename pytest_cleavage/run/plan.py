"""What a session runs. One process decides it, and sends it to every worker."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from pytest_cleavage import suites
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import store, trained_on
from pytest_cleavage.data.dataset import Dataset, Source
from pytest_cleavage.data.trained_on import TrainedOn
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.run import shards
from pytest_cleavage.run.journal import Saved
from pytest_cleavage.suites.base import Suite


@dataclass(frozen=True)
class Selection:
    """One suite's data, and the rows of it that are run."""

    suite_name: str
    source: Source
    folder: str | None  # where the planning process has it converted
    digest: str
    sample: int | None
    part: list[int] | None
    rows_per_shard: int = shards.ROWS_PER_SHARD
    #: The names of the structures that the models' baselines audited.
    also_audited: list[str] = field(default_factory=list)
    trained_on: TrainedOn | None = None

    @property
    def suite(self) -> Suite:
        return suites.get(self.suite_name)

    @functools.cached_property
    def dataset(self) -> Dataset:
        # A worker on another machine has its own cache, and reads the source for itself.
        dataset = (self.folder and store.reopen(Path(self.folder))) or self.suite.open(self.source)
        if dataset.table.digest != self.digest:
            raise CleavageError(f"{self.source.location} differs between the machines of this run.")
        return dataset

    @property
    def key(self) -> str:
        return f"{self.suite_name}/{self.dataset.table.name}"

    @functools.cached_property
    def groups(self) -> list[np.ndarray]:
        return shards.sample(self.dataset.table, self.sample)

    @functools.cached_property
    def table(self) -> Table:
        """The rows of the sample, in every part."""
        whole = self.dataset.table
        if self.trained_on and "formula" in whole.columns:
            groups = {trained_on.COLUMN: self.trained_on.groups(whole)}
            whole = replace(whole, columns={**whole.columns, **groups})
        return whole.take(np.sort(np.concatenate(self.groups))) if self.sample else whole

    @functools.cached_property
    def shards(self) -> list[np.ndarray]:
        table, groups = self.dataset.table, self.groups
        own = shards.part(table, groups, self.part) if self.part else groups
        return shards.shards(table, own, self.rows_per_shard)

    def shard_key(self, shard: int) -> str:
        return files.checksum(self.dataset.table["id"][self.shards[shard]].tolist())


@dataclass(frozen=True, kw_only=True)
class Plan:
    models: list[ModelSpec]
    selections: list[Selection]
    rules: Rules
    plain: bool
    isolate: bool
    device: str
    timeout: float
    search_path: list[str]
    #: What the user should know of how the settings were taken.
    notes: list[str] = field(default_factory=list)
    #: Where the workers of this machine leave what they compute for one another.
    shared_folder: str | None = None
    #: When resuming, the saved shards of each run, by `run_key`.
    saved: dict[str, Saved] = field(default_factory=dict)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def from_json(cls, text: bytes) -> Plan:
        return msgspec.json.decode(text, type=cls)


def run_key(model: ModelSpec, selection: Selection) -> str:
    return f"{selection.key}/{model.label}"
