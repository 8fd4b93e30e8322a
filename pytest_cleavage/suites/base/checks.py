"""The part of a suite that holds a run against its baseline, and explains a failure."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.table import Table
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.suites import blame, movers
from pytest_cleavage.suites.base.data import Data
from pytest_cleavage.suites.base.metrics import Scoring
from pytest_cleavage.suites.blame import Blame, Harm
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.watch import Watch, figure


@dataclass(frozen=True)
class Published:
    """A paper's figures on one data set. They gate its models until those have baselines."""

    title: str
    citation: str
    path: Path
    #: By registry name: the metrics, and `name`, `parameters` and `ms`.
    rows: Mapping[str, Mapping[str, Any]]
    #: How far a faithful run may be from a row's metric, on a sample or on all the data.
    slack: Callable[[str, Mapping[str, Any], Table | None], float]
    #: The metrics that no run has yet shown to be the paper's. A miss on one is only a note.
    unconfirmed: Collection[str] = ()


class Checks(Data, Scoring):
    #: How far rounding may move a row's value, in `unit`, while the weights stay the same.
    drift: ClassVar[float] = 0.002
    #: The names of the checks in `watches` and `regressions`, and their default tolerances.
    checks: ClassVar[Mapping[str, float]] = {}
    #: Those of them for which the rows that got worse are to blame, as they are for a metric.
    error_checks: ClassVar[Collection[str]] = ()

    def sample_size(self, table: Table) -> int:
        """How many independent figures a metric is the mean of; see `watch.share`."""
        return len(table)

    def least_tolerance(self, metric: str, table: Table) -> float:
        """A floor under a metric's default tolerance, where one row is a large step."""
        return 0.0

    def why_unchecked(self, check: str, table: Table) -> str | None:
        """Why one of `checks` has nothing to look at in these rows, if that is so."""
        return None

    def steady(self, change: Change, allowed: np.ndarray) -> Iterable[Watch]:
        """What may not move by more than `allowed` while the weights are the baseline's."""
        table, shown = change.table, figure("{}", self.unit)
        elements = [text.split() for text in table["elements"].tolist()]
        return [Watch("drift", shown, table.ids, change.new, change.olds, allowed, elements, True)]

    def watches(self, change: Change) -> Iterable[Watch]:
        """The figures of those `checks` that have a bound."""
        return []

    def regressions(self, change: Change) -> Iterable[Finding]:
        """A finding, passed or failed, for each other check that had something to look at."""
        return []

    def blame(self, change: Change, failures: Sequence[Finding]) -> tuple[Blame, list[str]]:
        """What the failures are due to, and lines that say so."""
        table, old, new = change.table, change.old, change.new
        harm, cause = blame.movement(change, failures, self.drift), ""
        worse_by = np.nan_to_num(abs(new - table["reference"]) - abs(old - table["reference"]))
        of_errors = {*self.metrics, *self.error_checks}
        if any(each.what in of_errors for each in failures) and (worse_by > 0).any():
            harm, cause = Harm(worse_by, "the rise in error"), self.cause(table, worse_by)
        groups = list(blame.shares(table, harm))
        blamed = Blame([], groups, blame.worst_rows(table, harm), harm.worsened, cause)
        return blamed, movers.as_text(table, old, new, blamed, self.noun, self.unit)

    def cause(self, table: Table, worse_by: np.ndarray) -> str:
        """One line on where the errors grew, from how much each row's did."""
        return ""

    def details(self, table: Table, old: np.ndarray, new: np.ndarray) -> Iterable[str]:
        """More lines that help to explain a failure."""
        return []

    def why_no_baseline(self, source: Source, table: Table, values: np.ndarray) -> str | None:
        """A doubt about the data that these values raise, and that must not be stored as normal."""
        return None

    def published(self, source: Source) -> Published | None:
        return None
