"""One row for each slab and model, with all its labels."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pytest_cleavage.results.run import Run, outcome_columns
from pytest_cleavage.results.verdict import Judged, Verdict

_FIRST = ("suite", "data", "model", "id", "status", "unit", "prediction", "reference", "error")
_INTERNAL = ("cost", "structures", "unit_named", "has_gain", "lattice", "per_area", "gases")
#: Where a spreadsheet would begin a formula. In some locales a cell also starts at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@])')
#: Names such as 001, 1e-4 and 3-5, which it would turn into numbers or dates.
_NUMBER = re.compile(r"(?!(?:0|[1-9]\d{0,10})$)[\d.(][-+\d.:/%eE() ]*")


def render(judged: Sequence[Judged]) -> str:
    runs = [
        {name: _guarded(_cells(column)) for name, column in _columns(*pair).items()}
        for pair in judged
    ]
    names = dict.fromkeys([*_FIRST, *(name for columns in runs for name in columns)])
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(names)
    for (run, _), columns in zip(judged, runs, strict=True):
        blank = [None] * len(run.table)
        elsewhere = set(run.missing if run.part else ())
        rows = zip(*(columns.get(name, blank) for name in names), strict=True)
        writer.writerows(
            cells for row, cells in zip(run.table.ids, rows, strict=True) if row not in elsewhere
        )
    return text.getvalue()


def records(run: Run, verdict: Verdict) -> list[dict[str, Any]]:
    """The same rows for Python, with the names as they are."""
    columns = {name: _cells(column) for name, column in _columns(run, verdict).items()}
    names = list(dict.fromkeys([*_FIRST, *columns]))
    rows = zip(*(columns[name] for name in names), strict=True)
    return [dict(zip(names, cells, strict=True)) for cells in rows]


def _columns(run: Run, verdict: Verdict) -> dict[str, np.ndarray]:
    table, measured = run.table, run.measured
    values, old = table.values(measured.predictions), table.values(verdict.baseline_predictions)
    unit = unicodedata.normalize("NFKD", run.suite.unit).encode("ascii", "ignore").decode()
    shared = {"suite": run.suite_name, "data": table.name, "model": run.model, "unit": unit}
    columns: dict[str, Any] = {
        **{name: np.full(len(table), text) for name, text in shared.items()},
        "status": np.array(list(_statuses(run))),
        "prediction": values,
        "error": (values - table["reference"]).round(6),
        "baseline": old,
        "change": (values - old).round(6),
        "ms": (1000 * table.values(measured.seconds)).round(4),
        **{name: column for name, column in table.columns.items() if name not in _INTERNAL},
    }
    columns |= run.suite.columns(table, values, old)
    for name in outcome_columns(measured.outcomes):
        found = (measured.outcomes.get(row) for row in table.ids)
        columns[name] = np.array([getattr(each, name, None) for each in found], object)
    columns["failure"] = np.array([measured.failures.get(row, "") for row in table.ids], object)
    return columns


def _statuses(run: Run) -> Iterator[str]:
    scored, measured = set(run.scored[0].ids), run.measured
    for row in run.table.ids:
        if row in scored:
            yield "scored"
        elif row in measured.lacking or row in measured.predictions:
            yield "lacking"
        else:
            yield "failed" if row in measured.failures else "not run"


def _cells(column: np.ndarray) -> list[Any]:
    cells = column.tolist()
    if column.dtype.kind == "f":
        return [value if math.isfinite(value) else None for value in cells]
    return cells


def _guarded(cells: list[Any]) -> list[Any]:
    guarded = {cell: _as_text(cell) for cell in set(cells) if isinstance(cell, str)}
    return [guarded.get(cell, cell) for cell in cells]


def _as_text(text: str) -> str:
    return f"'{text}" if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)
