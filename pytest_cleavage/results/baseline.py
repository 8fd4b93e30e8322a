"""A baseline, and the schema of its file."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from pytest_cleavage.core import files
from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.engine.evaluated import Relaxation
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.models.task import Trajectory
from pytest_cleavage.results import documents
from pytest_cleavage.results.run import Run

#: Format 2 adds checks, so a release that would not run them must refuse the file.
FORMAT = 2
_SHORT_LIST = re.compile(r'\[\s+((?:(?:[-+.\de]+|"\w{1,8}"),?\s+)+)\]')


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """Format 1 has the fields that have no default."""

    suite: str
    data: str
    model: str
    digest: str
    terms_digest: str | None = None
    version: str | None = None
    #: Where a user's own data was, from the rootdir.
    source: str | None = None
    sample: int | None
    provenance: Provenance
    devices: list[str] = field(default_factory=list)
    probes: dict[str, float | None]
    lacking: list[str]  # elements
    metrics: dict[str, float | None]
    predictions: dict[str, float]
    #: The hash of every row that was run. Baselines before 0.3 have none.
    structures: dict[str, str] = field(default_factory=dict)
    bulk_energies: dict[str, float] = field(default_factory=dict)
    relaxations: dict[str, Relaxation] = field(default_factory=dict)
    trajectories: dict[str, Trajectory] = field(default_factory=dict)
    audit: Audit | None = None
    #: Each case's error, or None where the calculator gave no answer. Empty before 0.3.
    contract: dict[str, float | None] = field(default_factory=dict)
    #: Other trainings of the same recipe.
    other_seeds: list[Baseline] = field(default_factory=list)

    @classmethod
    def of(cls, runs: Sequence[Run], source: str | None = None) -> Baseline:
        run, *others = runs
        (table, values), measured = run.scored, run.measured
        return cls(
            suite=run.suite_name,
            data=table.name,
            model=run.baseline_name,
            digest=table.digest,
            terms_digest=table.terms_digest,
            version=table.version,
            source=source,
            sample=run.sample,
            provenance=measured.provenance or Provenance(),
            devices=measured.devices,
            probes=measured.probes,
            lacking=run.lacked_elements,
            metrics=run.metrics,
            predictions=dict(zip(table.ids, values.tolist(), strict=True)),
            structures=run.table.structure_hashes,
            bulk_energies=dict(sorted(measured.bulk_energies.items())),
            relaxations={
                row: replace(measured.relaxations[row], positions=[])
                for row in (table.ids if measured.relaxations else ())
            },
            trajectories={
                row: replace(measured.trajectories[row], frames="")
                for row in (table.ids if measured.trajectories else ())
            },
            audit=measured.audit,
            contract={each.name: each.error for each in measured.contract},
            other_seeds=[cls.of([other], source) for other in others],
        )

    @property
    def seeds(self) -> list[Baseline]:
        """This training and the others, each on its own."""
        return [replace(self, other_seeds=[]), *self.other_seeds]

    @classmethod
    def read(cls, path: Path) -> Baseline:
        return cls.from_document(path, documents.load(path, "baseline"))

    @classmethod
    def from_document(cls, path: Path, document: Any) -> Baseline:
        with documents.checking(path, "baseline"):
            documents.check_format(path, document, FORMAT)
            # Names are read as composed letters, which they were not before 0.3.
            composed = unicodedata.normalize("NFC", json.dumps(document, ensure_ascii=False))
            baseline = msgspec.convert(json.loads(composed), cls)
        if document.pop("checksum", None) != _checksum(document):
            raise documents.Damaged(
                f"{path} was edited after it was written: its checksum does not match. "
                "Restore it, or write it again with --cleavage-update."
            )
        return baseline

    def write(self, path: Path) -> None:
        document = {"format": FORMAT, **msgspec.to_builtins(self)}
        document["checksum"] = _checksum(document)
        text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
        # One line for each atom's force keeps the file's diffs readable.
        text = _SHORT_LIST.sub(lambda found: f"[{' '.join(found[1].split())}]", text)
        files.write_text(path, text + "\n")


def _checksum(document: Mapping[str, Any]) -> str:
    # A formatter may write 75.0 as 75, which is no edit.
    numbers = json.loads(json.dumps(document), parse_int=float)
    return files.checksum(numbers)
