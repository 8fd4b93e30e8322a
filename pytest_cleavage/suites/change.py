"""A run beside its baseline, as a suite's checks see it."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.table import Table
from pytest_cleavage.engine.audit import Audit, Audited
from pytest_cleavage.suites.watch import Watch


@dataclass(frozen=True, eq=False)
class Change:
    #: The rows that both have.
    table: Table
    new: np.ndarray
    #: A row of values for each of the baseline's seeds.
    olds: np.ndarray
    #: The tolerances that the user set. They are taken as they are.
    given: Mapping[str, float] = field(default_factory=dict)
    #: These two are the run's, and then each seed's.
    bulk_energies: Sequence[Mapping[str, float]] = ()
    audits: Sequence[Audit | None] = ()
    reference_forces: Mapping[str, list[list[float]]] = field(default_factory=dict)
    #: `table` with each seed's own columns, such as how its slabs relaxed.
    old_tables: Sequence[Table] = ()
    #: What the gate holds to its bounds, once that is known.
    watches: Sequence[Watch] = ()

    @functools.cached_property
    def old(self) -> np.ndarray:
        """The seeds' mean."""
        return self.olds.mean(axis=0)

    @functools.cached_property
    def audited(self) -> dict[str, list[Audited]]:
        """The structures that the run and every seed have an energy for, the run's answer first."""
        sides = [(audit or Audit()).structures for audit in self.audits]
        return {
            name: [side[name] for side in sides]
            for name in (sides[0] if sides else ())
            if all(name in side and not side[name].problem for side in sides)
        }

    def against_every_seed(
        self, what: str, failures: Callable[[np.ndarray], Iterable[Finding]]
    ) -> list[Finding]:
        """The failures that hold against each seed's values, or else one finding that passed."""
        first, *others = (list(failures(old)) for old in self.olds)
        subjects = [{finding.subject for finding in each} for each in others]
        shared = [finding for finding in first if all(finding.subject in s for s in subjects)]
        return shared or [Finding(what, "passed", f"{what} is no worse")]
