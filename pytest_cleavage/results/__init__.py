"""What a run measured, and the files that keep it.

A results file has all that `accept`, `merge` and `report` need, without the data or the model.
"""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.finding import failure, note
from pytest_cleavage.core.table import Table
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.results import documents
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.results.run import Measured, Run
from pytest_cleavage.results.schema import FORMAT, SavedResults, SavedRun, SavedTable
from pytest_cleavage.results.verdict import Judged, Verdict


@dataclass(frozen=True)
class Results:
    rules: Rules
    runs: Sequence[Judged]
    #: Why the session that wrote them was not whole.
    incomplete: str | None = None
    #: pytest's rootdir, under which the baselines are, as a path from the project's root.
    rootdir: str = "."

    def rootdir_under(self, root: Path) -> Path:
        return Path(os.path.normpath(root / self.rootdir))

    def to_json(self) -> str:
        tables = list(dict.fromkeys(run.table for run, _ in self.runs))
        saved = SavedResults(
            format=FORMAT,
            incomplete=self.incomplete,
            rootdir=self.rootdir,
            rules=self.rules,
            runs=[_save_run(*pair, tables.index(pair[0].table)) for pair in self.runs],
            tables=[_save_table(table) for table in tables],
        )
        return json.dumps(msgspec.to_builtins(saved), ensure_ascii=False, allow_nan=False) + "\n"


def read(path: Path) -> Results:
    return _from_document(path, documents.load(path, "results"))


def read_together(paths: Sequence[Path]) -> Results:
    """Several files as one, with each run's file in its label where labels would clash."""
    saved = {path: read(path) for path in paths}
    titles = Counter(run.title for each in saved.values() for run, _ in each.runs)
    stems = Counter(path.stem for path in saved)
    runs = []
    for path, each in saved.items():
        for run, verdict in each.runs:
            if titles[run.title] > 1:
                origin = path if stems[path.stem] > 1 else path.stem
                run = replace(run, model=f"{run.model} ({origin})")
            runs.append((run, verdict))
    incomplete = next((each.incomplete for each in saved.values() if each.incomplete), None)
    return replace(saved[paths[0]], runs=runs, incomplete=incomplete)


def read_either(path: Path) -> Results | Baseline:
    document = documents.load(path, "results or baseline")
    if isinstance(document, dict) and "runs" in document:
        return _from_document(path, document)
    return Baseline.from_document(path, document)


def baseline_in(path: Path, run: Run) -> Baseline:
    """What to compare `run` with, from a results file or a baseline file."""
    stored = read_either(path)
    if isinstance(stored, Baseline):
        return stored
    runs = [other for other, _ in stored.runs if other.suite_name == run.suite_name]
    saved = [other for other in runs if other.table.digest == run.table.digest]
    saved = saved or [other for other in runs if other.table.name == run.table.name]
    matches = [other for other in saved if other.model == run.model] or saved
    if len(matches) != 1:
        found = f"several, none of {run.model}" if matches else "none on the same data"
        raise CleavageError(
            f"{path} needs one {run.suite_name} run to compare with; it has {found}"
        )
    return Baseline.of(matches)


def _from_document(path: Path, document: Any) -> Results:
    with documents.checking(path, "results"):
        documents.check_format(path, document, FORMAT)
        saved = msgspec.convert(document, SavedResults)
        tables = [_open_table(table) for table in saved.tables]
    runs = [_open_run(run, tables[run.table]) for run in saved.runs]
    return Results(saved.rules, runs, saved.incomplete, saved.rootdir)


def _save_run(run: Run, verdict: Verdict, table: int) -> SavedRun:
    measured = run.measured
    predictions = measured.predictions
    as_saved: dict[str, Any] = {
        # In the data's order, whichever worker finished first.
        "predictions": {row: predictions[row] for row in run.table.ids if row in predictions},
        "samples": [round(seconds, 7) for seconds in measured.samples],
        "provenance": measured.provenance or Provenance(),
    }
    return SavedRun(
        suite=run.suite_name,
        data=run.table.name,
        model=run.model,
        passed=verdict.passed,
        problems=verdict.problems,
        notes=verdict.notes,
        **vars(verdict),
        baseline_name=run.baseline_name,
        built_in=run.built_in,
        functional=run.functional,
        source=run.source,
        table=table,
        sample=run.sample,
        part=run.part,
        guess=run.assumed_variant,
        **vars(measured) | as_saved,
    )


def _open_run(saved: SavedRun, table: Table) -> Judged:
    measured, verdict = (
        {field.name: getattr(saved, field.name) for field in fields(kind)}
        for kind in (Measured, Verdict)
    )
    if saved.provenance == Provenance():  # The model was never loaded.
        measured["provenance"] = None
    if saved.findings is None:  # The first release kept only their text.
        problems, notes = saved.problems, saved.notes
        verdict["findings"] = [*(failure("", p) for p in problems), *(note("", n) for n in notes)]
    run = Run(
        saved.suite,
        saved.model,
        saved.baseline_name,
        saved.source,
        table,
        saved.sample,
        saved.part,
        saved.guess,
        saved.built_in,
        saved.functional,
        Measured(**measured),
    )
    return run, Verdict(**verdict)


def _save_table(table: Table) -> SavedTable:
    columns = {name: column.tolist() for name, column in table.columns.items()}
    columns["reference"] = [None if np.isnan(value) else value for value in columns["reference"]]
    return SavedTable(
        name=table.name,
        digest=table.digest,
        terms_digest=table.terms_digest,
        version=table.version,
        columns=columns,
        notes=list(table.notes),
    )


def _open_table(saved: SavedTable) -> Table:
    columns = {
        name: np.array(values, dtype=float if name == "reference" else None)
        for name, values in saved.columns.items()
    }
    return Table(saved.name, saved.digest, columns, saved.notes, saved.terms_digest, saved.version)
