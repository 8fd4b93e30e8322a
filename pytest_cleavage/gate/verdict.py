"""What the gate says of a run."""

from dataclasses import dataclass, field

from pytest_cleavage.gate.run import Run
from pytest_cleavage.suites.base import Intervals, Metrics


@dataclass
class Verdict:
    #: Why the gate fails, and what helps to find the cause.
    problems: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: False for a part, whose verdict is left to `merge`.
    judged: bool = True
    baseline: str | None = None
    metrics: Metrics = field(default_factory=dict)
    intervals: Intervals = field(default_factory=dict)
    #: On the rows that the run and the baseline share.
    baseline_metrics: Metrics = field(default_factory=dict)
    changes: Metrics = field(default_factory=dict)
    change_intervals: Intervals = field(default_factory=dict)
    baseline_predictions: dict[str, float] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.judged and not self.problems

    @property
    def word(self) -> str:
        return "FAILED" if self.problems else "PASSED" if self.judged else "PART DONE"


Judged = tuple[Run, Verdict]
