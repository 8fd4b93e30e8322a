"""Results files: all that `accept`, `merge` and `report` need, without the data or the model."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from pytest_cleavage import files
from pytest_cleavage.data.dataset import Source, Table
from pytest_cleavage.errors import CleavageError
from pytest_cleavage.gate import documents
from pytest_cleavage.gate.baseline import Baseline
from pytest_cleavage.gate.rules import Rules
from pytest_cleavage.gate.run import Measured, Run
from pytest_cleavage.gate.verdict import Judged, Verdict


@dataclass(frozen=True)
class Results:
    rules: Rules
    runs: Sequence[Judged]
    #: Why the session that wrote them was not whole.
    incomplete: str | None = None

    def to_json(self) -> str:
        tables = list(dict.fromkeys(run.table for run, _ in self.runs))
        document = {
            "format": documents.FORMAT,
            "incomplete": self.incomplete,
            "rules": asdict(self.rules),
            "runs": [_run_to_json(*pair, tables.index(pair[0].table)) for pair in self.runs],
            "tables": [_table_to_json(table) for table in tables],
        }
        return json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n"


def read(path: Path) -> Results:
    with documents.reading(path, "results") as document:
        tables = [_table_from_json(table) for table in document["tables"]]
        runs = [_run_from_json(run, tables) for run in document["runs"]]
        return Results(Rules(**document["rules"]), runs, document["incomplete"])


def read_together(paths: Sequence[Path]) -> Results:
    """Several files as one, with each run's file in its label where labels would clash."""
    saved = {path: read(path) for path in paths}
    titles = Counter(run.title for each in saved.values() for run, _ in each.runs)
    stems = Counter(path.stem for path in saved)
    runs = []
    for path, each in saved.items():
        for run, verdict in each.runs:
            if titles[run.title] > 1:
                run = replace(
                    run, model=f"{run.model} ({path if stems[path.stem] > 1 else path.stem})"
                )
            runs.append((run, verdict))
    incomplete = next((each.incomplete for each in saved.values() if each.incomplete), None)
    return Results(saved[paths[0]].rules, runs, incomplete)


def project_root() -> Path:
    """Outside pytest, the nearest folder upwards that was or would be its rootdir."""
    here = Path.cwd()
    marks = ("pyproject.toml", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "setup.py")
    for folder in (here, *here.parents):
        if _last_path(folder).exists() or any((folder / mark).exists() for mark in marks):
            return folder
    return here


def keep_as_last(results: Results, root: Path) -> None:
    """Keep a project's latest results in the cache, for `accept` and `report`."""
    forget_last(root)
    with suppress(CleavageError):
        files.write_text(_last_path(root), results.to_json())


def forget_last(root: Path) -> None:
    """After a kill or on a full disk, an older run must not be accepted for the latest."""
    _last_path(root).unlink(missing_ok=True)


def read_last(root: Path) -> Results:
    if not _last_path(root).exists():
        raise CleavageError(
            f"No run is on record for {root}. Run the gate, or name a results file."
        )
    return read(_last_path(root))


def _last_path(root: Path) -> Path:
    return files.cache_dir("runs") / f"{files.checksum(str(root.resolve()))[:24]}.json"


def baseline_in(path: Path, run: Run) -> Baseline:
    """What to compare `run` with, from a results file or a baseline file."""
    with documents.reading(path, "results or baseline") as document:
        if "runs" not in document:
            return Baseline.read(path)
    saved = [
        other
        for other, _ in read(path).runs
        if (other.suite_name, other.table.digest) == (run.suite_name, run.table.digest)
    ]
    matches = [other for other in saved if other.model == run.model] or saved
    if len(matches) != 1:
        found = f"several, none of {run.model}" if matches else "none on the same data"
        raise CleavageError(
            f"{path} needs one {run.suite_name} run to compare with; it has {found}"
        )
    return Baseline.of(matches[0])


def _run_to_json(run: Run, verdict: Verdict, table: int) -> dict[str, Any]:
    return {
        "suite": run.suite_name,
        "data": run.table.name,
        "model": run.model,
        "passed": verdict.passed,
        **vars(verdict),
        "baseline_name": run.baseline_name,
        "source": asdict(run.source),
        "table": table,
        "sample": run.sample,
        "part": run.part,
        "guess": run.guess,
        **vars(run.measured),
        # In the data's order, whichever worker finished first.
        "predictions": {
            row: run.measured.predictions[row]
            for row in run.table.ids
            if row in run.measured.predictions
        },
        "samples": [round(seconds, 7) for seconds in run.measured.samples],
    }


def _run_from_json(saved: dict[str, Any], tables: Sequence[Table]) -> Judged:
    measured, verdict = (
        {f.name: saved[f.name] for f in fields(kind)} for kind in (Measured, Verdict)
    )
    measured["predictions"] = {row: float(value) for row, value in saved["predictions"].items()}
    run = Run(
        saved["suite"],
        saved["model"],
        saved["baseline_name"],
        Source(**saved["source"]),
        tables[saved["table"]],
        saved["sample"],
        saved["part"],
        saved["guess"],
        Measured(**measured),
    )
    for name in (run.baseline_name, run.table.name):  # They become part of a baseline's path.
        if Path(name).name != name or name in ("", ".."):
            raise ValueError(f"{name!r} is not a name")
    return run, Verdict(**verdict)


def _table_to_json(table: Table) -> dict[str, Any]:
    columns = {name: column.tolist() for name, column in table.columns.items()}
    columns["reference"] = [None if np.isnan(value) else value for value in columns["reference"]]
    return {field.name: getattr(table, field.name) for field in fields(Table)} | {
        "columns": columns
    }


def _table_from_json(saved: dict[str, Any]) -> Table:
    columns = {
        name: np.array(values, dtype=float if name == "reference" else None)
        for name, values in saved["columns"].items()
    }
    return Table(saved["name"], saved["digest"], columns, saved["notes"], saved["published"])
