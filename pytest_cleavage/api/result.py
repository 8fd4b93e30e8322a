"""What `evaluate` returns."""

from __future__ import annotations

import functools
import html
import os
from pathlib import Path
from typing import Any

from pytest_cleavage import results
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.report import csv, tables, terminal
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Verdict
from pytest_cleavage.suites.metric import Metrics

PathLike = str | os.PathLike[str]


class Result:
    """One model's values on one data set."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @classmethod
    def load(cls, path: PathLike) -> Result:
        """From a file of one run, written by `save` or --cleavage-json."""
        runs = results.read(Path(path)).runs
        if len(runs) != 1:
            raise CleavageError(f"{path} holds {len(runs)} runs, and a Result is one.")
        return cls(runs[0][0])

    @property
    def metrics(self) -> Metrics:
        """By name. Rows that failed are not in them, so look at `failures` too."""
        return dict(self._run.metrics)

    @property
    def predictions(self) -> dict[str, float]:
        """Each row's value by its id, in the suite's unit."""
        found = self._run.measured.predictions
        return {row: found[row] for row in self._run.table.ids if row in found}

    @property
    def failures(self) -> dict[str, str]:
        """Why each of the other rows has no value."""
        return dict(self._run.measured.failures)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Each row with its labels, as `pandas.DataFrame` takes them."""
        return csv.records(self._run, self._unjudged)

    def save(self, path: PathLike) -> None:
        """Write what `accept`, `report` and --cleavage-against take."""
        saved = results.Results(Rules(), [(self._run, self._unjudged)])
        files.write_text(Path(path), saved.to_json())

    @functools.cached_property
    def _unjudged(self) -> Verdict:
        return Gate(Rules(), Path()).inspect(self._run)

    def __repr__(self) -> str:
        table = (
            [terminal.as_text(tables.changes(self._run, self._unjudged))] if self.metrics else []
        )
        return "\n".join([self._heading(), *table, *self._unjudged.lines])

    def _repr_html_(self) -> str:
        """For a notebook."""
        cells = "".join(
            f"<tr><th>{html.escape(metric.label)}</th><td>{metric.show(self.metrics.get(name))}</td>"
            f"<td>{html.escape(metric.unit)}</td></tr>"
            for name, metric in self._run.metric_types.items()
        )
        lines = "".join(f"<pre>{html.escape(line)}</pre>" for line in self._unjudged.lines)
        return f"<p>{html.escape(self._heading())}</p><table>{cells}</table>{lines}"

    def _heading(self) -> str:
        return f"{self._run.model}, {tables.heading(self._run)}"
