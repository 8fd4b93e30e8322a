"""The part of a suite that sums its rows up."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.metric import Metric, Metrics


class Rows(NamedTuple):
    """What a metric is computed from, unless the suite has its own `summarize`."""

    table: Table
    values: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        return self.values - self.table["reference"]


class Scoring:
    #: In the order shown. Runs are ranked by the first.
    metrics: ClassVar[Mapping[str, Metric]]

    def summarize(self, table: Table, values: np.ndarray) -> Any:
        """What each metric's `compute` is given."""
        return Rows(table, values)

    def score(self, table: Table, values: np.ndarray) -> Metrics:
        return self.compute(self.summarize(table, values))

    def gated_score(self, table: Table, old: np.ndarray, new: np.ndarray) -> Metrics:
        """The metrics of `new` as the gate sees them, less what only rounding changed."""
        return self.score(table, new)

    def compute(self, summary: Any) -> Metrics:
        """Every metric as a built-in number, or as None where the rows do not define it."""
        found = {name: np.asarray(m.compute(summary)).item() for name, m in self.metrics.items()}
        return {name: None if x is None or math.isnan(x) else x for name, x in found.items()}

    def resample(self, table: Table, values: np.ndarray) -> Mapping[str, np.ndarray]:
        """Each metric on resamplings of the groups, which are the same for any `values`."""
        return {}
