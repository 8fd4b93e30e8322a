"""Baselines: one JSON file for each suite, data set and model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytest_cleavage import files
from pytest_cleavage.gate import documents
from pytest_cleavage.gate.run import Run
from pytest_cleavage.suites.base import Metrics

_PACKAGE = Path(__file__).resolve().parent.parent
#: Inside the package in a wheel, beside it in a checkout.
SHIPPED = (_PACKAGE if (_PACKAGE / "baselines").is_dir() else _PACKAGE.parent) / "baselines"


@dataclass(frozen=True)
class Baseline:
    suite: str
    data: str
    model: str
    digest: str
    sample: int | None
    provenance: dict[str, Any]
    probes: dict[str, float | None]
    lacking: list[str]  # elements
    metrics: Metrics
    predictions: dict[str, float]

    @classmethod
    def of(cls, run: Run) -> Baseline:
        table, values = run.scored
        return cls(
            suite=run.suite_name,
            data=run.table.name,
            model=run.baseline_name,
            digest=run.table.digest,
            sample=run.sample,
            provenance=run.measured.provenance,
            probes=run.measured.probes,
            lacking=run.lacked_elements,
            metrics=rounded(run.suite.score(table, values)) if len(table) else {},
            predictions=dict(zip(table.ids, values.tolist(), strict=True)),
        )

    @classmethod
    def read(cls, path: Path) -> Baseline:
        with documents.reading(path, "baseline") as document:
            stated = document.pop("checksum")
            if stated != _checksum(document):
                raise documents.Damaged(
                    f"{path} was edited after it was written: its checksum does not match. "
                    "Restore it, or write it again with --cleavage-update."
                )
            del document["format"]
            return cls(**document)

    def write(self, path: Path) -> None:
        document = {"format": documents.FORMAT, **asdict(self)}
        document["checksum"] = _checksum(document)
        text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
        files.write_text(path, text + "\n")


def _checksum(document: Mapping[str, Any]) -> str:
    # A formatter may write 75.0 as 75, which is no edit.
    numbers = json.loads(json.dumps(document), parse_int=float)
    return files.checksum(numbers)


def rounded(metrics: Metrics) -> Metrics:
    return {name: value and round(value, 4) + 0 for name, value in metrics.items()}


@dataclass(frozen=True)
class Shelves:
    """Where baselines are looked for. They are written to the first folder."""

    root: Path
    named: str | None = None

    @property
    def folders(self) -> list[Path]:
        return [self.root / self.named] if self.named else [self.root / "baselines", SHIPPED]

    def paths(self, suite: str, data: str, model: str) -> list[Path]:
        return [folder / suite / data / f"{model}.json" for folder in self.folders]

    def find(self, suite: str, data: str, model: str) -> Path | None:
        # A dangling link is a baseline that cannot be read, not a reason to use the next.
        paths = self.paths(suite, data, model)
        return next((path for path in paths if path.exists() or path.is_symlink()), None)

    def show(self, path: Path) -> str:
        """A name for reports, which are shared: it does not say where the package is installed."""
        if path.is_relative_to(SHIPPED) and self.root / "baselines" != SHIPPED:
            return f"pytest_cleavage/baselines/{path.relative_to(SHIPPED)}"
        return self.relative(path)

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)
