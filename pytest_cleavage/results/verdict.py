"""What the gate says of a run."""

import textwrap
from dataclasses import dataclass, field

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.results.run import Run
from pytest_cleavage.suites.blame import Blame
from pytest_cleavage.suites.metric import Metrics

Intervals = dict[str, list[float]]


@dataclass(repr=False)
class Verdict:
    """True if the gate passed, so `assert verdict` cannot pass by accident."""

    #: Every check's outcome, passed or failed, and the notes.
    findings: list[Finding] = field(default_factory=list)
    #: What helps to find the cause of a failure.
    details: list[str] = field(default_factory=list)
    blame: Blame = Blame()
    #: False for a part, and for a result that has not been compared with anything.
    judged: bool = True
    baseline: str | None = None
    #: Whether the run was stored as the baseline. The old metrics are then those it replaced.
    stored: bool = False
    metrics: Metrics = field(default_factory=dict)
    intervals: Intervals = field(default_factory=dict)
    #: On the rows that the run and the baseline share. Of several seeds, the mean.
    baseline_metrics: Metrics = field(default_factory=dict)
    changes: Metrics = field(default_factory=dict)
    change_intervals: Intervals = field(default_factory=dict)
    baseline_predictions: dict[str, float] = field(default_factory=dict)

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "failed"]

    @property
    def problems(self) -> list[str]:
        return [finding.message for finding in self.failures]

    @property
    def notes(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.status == "note"]

    @property
    def passed(self) -> bool:
        return self.judged and not self.failures

    @property
    def word(self) -> str:
        return "FAILED" if self.failures else "PASSED" if self.judged else "NOT JUDGED"

    @property
    def lines(self) -> list[str]:
        """The cause, the checks that failed, what else helps to mend it, and the notes."""
        return [*self.explanation, *self.notes]

    @property
    def explanation(self) -> list[str]:
        return [*filter(None, [self.blame.cause]), *self.problems, *self.details]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        headline = f"{self.word}, baseline {self.baseline}" if self.baseline else self.word
        return "\n".join([headline, *(textwrap.indent(line, "  ") for line in self.lines)])


Judged = tuple[Run, Verdict]
