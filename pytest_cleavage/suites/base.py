"""What a suite is: which structures, and how their values become metrics and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from pytest_cleavage.data.dataset import Dataset, Source, Table

Metrics = dict[str, float | None]
Intervals = dict[str, list[float]]


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str = ""
    better: Literal["lower", "higher", "nearer zero"] = "lower"
    digits: int = 2

    def badness(self, value: float) -> float:
        """Larger is worse."""
        return {"lower": value, "higher": -value, "nearer zero": abs(value)}[self.better]

    def show(self, value: float | None) -> str:
        if value is None:
            return "-"
        return f"{value:z.{self.digits}f}" if abs(value) < 1e7 else f"{value:.2e}"

    def quantity(self, value: float | None) -> str:
        return f"{self.show(value)}{'' if self.unit in ('', '%') else ' '}{self.unit}"


class Suite:
    """`values`, `old` and `new` have one finite number for each row of `table`.

    After failures a table may lack rows, or whole groups, but it is never empty.
    """

    name: ClassVar[str]
    default_data: ClassVar[str]
    #: What a row is called, and the unit of its value.
    noun: ClassVar[str]
    unit: ClassVar[str]
    #: In the order shown. Runs are ranked by the first.
    metrics: ClassVar[Mapping[str, Metric]]
    #: How far each metric may worsen by default. Other names are for `regressions`.
    tolerances: ClassVar[Mapping[str, float]]

    def open(self, source: Source) -> Dataset:
        raise NotImplementedError

    def place(self, table: Table) -> str:
        """What follows the model's name in the ids of shards, gates and timings."""
        return self.name

    def score(self, table: Table, values: np.ndarray) -> Metrics:
        """Every metric, as None where these rows do not define it."""
        raise NotImplementedError

    def gated_score(self, table: Table, old: np.ndarray, new: np.ndarray) -> Metrics:
        """The metrics of `new` as the gate sees them, less what only rounding changed."""
        return self.score(table, new)

    def least_tolerance(self, metric: str, table: Table) -> float:
        """A floor under a metric's default tolerance, where one row is a large step."""
        return 0.0

    def regressions(
        self, table: Table, old: np.ndarray, new: np.ndarray, tolerances: Mapping[str, float]
    ) -> list[str]:
        """Reasons to fail other than a metric's tolerance, one line each."""
        return []

    def details(self, table: Table, old: np.ndarray, new: np.ndarray) -> list[str]:
        """Lines that help to explain a failure, besides the rows that moved most."""
        return []

    def slices(self, table: Table) -> Mapping[str, np.ndarray]:
        """Masks of rows by name, which a limit or a tolerance can be put on."""
        return {}

    def intervals(
        self, table: Table, new: np.ndarray, old: np.ndarray | None
    ) -> tuple[Intervals, Intervals]:
        """95% intervals of the metrics, and of their change from `old`."""
        return {}, {}

    def findings(self, table: Table, values: np.ndarray) -> Sequence[str]:
        """Lines for the summary of any run, passed or not."""
        return []
