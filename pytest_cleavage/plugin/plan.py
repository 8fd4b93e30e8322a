"""What a session runs. The controller decides it and sends it to every worker."""

from __future__ import annotations

import functools
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from pytest_cleavage import files, suites
from pytest_cleavage.data import sample, store
from pytest_cleavage.data.dataset import Dataset, Source, shards
from pytest_cleavage.errors import CleavageError
from pytest_cleavage.gate.journal import Saved
from pytest_cleavage.models.spec import ModelSpec


@dataclass(frozen=True)
class Selection:
    """One suite's data, and the rows of it that are run."""

    suite: str
    source: Source
    folder: str  # where the controller has it converted
    digest: str
    sample: int | None
    part: list[int] | None

    @functools.cached_property
    def dataset(self) -> Dataset:
        # A worker on another machine has its own cache, and reads the source for itself.
        dataset = store.reopen(Path(self.folder)) or suites.get(self.suite).open(self.source)
        if dataset.table.digest != self.digest:
            raise CleavageError(f"{self.source.location} differs between the machines of this run.")
        return dataset

    @functools.cached_property
    def groups(self) -> list[np.ndarray]:
        return sample.sample(self.dataset.table, self.sample)

    @functools.cached_property
    def shards(self) -> list[np.ndarray]:
        table, groups = self.dataset.table, self.groups
        return shards(table, sample.part(table, groups, self.part) if self.part else groups)

    def shard_key(self, shard: int) -> str:
        return files.checksum(self.dataset.table["id"][self.shards[shard]].tolist())


@dataclass(frozen=True)
class Plan:
    models: list[ModelSpec]
    selections: list[Selection]
    only: bool
    plain: bool
    isolate: bool
    device: str
    timeout: float
    search_path: list[str]
    #: With --cleavage-resume, the saved shards of each run, by `run_key`.
    saved: dict[str, Saved] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Plan:
        fields = json.loads(text)
        fields["models"] = [ModelSpec(**model) for model in fields["models"]]
        fields["selections"] = [
            Selection(**each | {"source": Source(**each["source"])})
            for each in fields["selections"]
        ]
        return cls(**fields)


def run_key(model: ModelSpec, selection: Selection) -> str:
    return f"{selection.suite}/{model.label}"
