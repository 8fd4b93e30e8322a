"""The part of a suite that the reports show."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.base.checks import Published
from pytest_cleavage.suites.blocks import Block
from pytest_cleavage.suites.metric import Metrics


class Scored(NamedTuple):
    """One model's run, as a suite's figures see it."""

    model: str
    table: Table
    values: np.ndarray
    #: The baseline's values, if it has them for every row.
    old: np.ndarray | None
    metrics: Metrics
    milliseconds: float | None
    path: str
    #: The subjects of the checks that failed.
    failed: Collection[str] = ()


class Figures:
    #: Words of its report that a newcomer may not know, and their meanings.
    glossary: ClassVar[Mapping[str, str]] = {}

    def diagnose(self, table: Table, values: np.ndarray) -> Sequence[str]:
        """Lines for the summary of any run, passed or not."""
        return []

    def trivial_models(self, table: Table) -> Mapping[str, Metrics]:
        """Rows that stand under the ranking, by label, to show what no skill would score."""
        return {}

    def columns(self, table: Table, values: np.ndarray, old: np.ndarray) -> Mapping[str, Any]:
        """More columns for the CSV. Here `values` and `old` are NaN where there is none."""
        return {}

    def change_blocks(self, table: Table, old: np.ndarray, new: np.ndarray) -> Iterable[Block]:
        """What moved from the baseline, on a run's card in the HTML report."""
        return []

    def run_blocks(self, run: Scored) -> Iterable[Block]:
        """Figures for a run's card, whether or not anything moved."""
        return []

    def error_blocks(self, run: Scored) -> Iterable[Block]:
        """The analysis of one model's errors."""
        return []

    def comparison_blocks(
        self, runs: Sequence[Scored], published: Published | None
    ) -> Iterable[Block]:
        """The analysis of the models side by side."""
        return []
