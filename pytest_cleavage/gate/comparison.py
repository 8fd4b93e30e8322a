"""A run beside its baseline, on the rows that both have."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.results import force_error
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.run import Run, with_outcomes
from pytest_cleavage.suites.change import Change


@dataclass(frozen=True, eq=False)
class Comparison:
    run: Run
    #: The baseline's trainings, or only the one whose weights the run has.
    seeds: list[Baseline]
    same_weights: bool
    #: The tolerances that the user set.
    given: Mapping[str, float]
    table: Table
    new: np.ndarray
    #: A row of values for each seed.
    olds: np.ndarray

    @classmethod
    def of(cls, run: Run, baseline: Baseline, given: Mapping[str, float]) -> Comparison:
        ours = run.measured.provenance or Provenance()
        same = [seed for seed in baseline.seeds if ours.has_weights_of(seed.provenance)]
        seeds, (table, new) = same[:1] or baseline.seeds, run.scored
        olds = np.array([table.values(seed.predictions) for seed in seeds])
        shared = np.isfinite(olds).all(axis=0)
        return cls(run, seeds, bool(same), given, table.take(shared), new[shared], olds[:, shared])

    @functools.cached_property
    def old_tables(self) -> list[Table]:
        """`table` as each seed had it."""
        return [
            with_outcomes(self.table, seed.relaxations or seed.trajectories) for seed in self.seeds
        ]

    @functools.cached_property
    def change(self) -> Change:
        """What a suite is shown."""
        measured = self.run.measured
        return Change(
            self.table,
            self.new,
            self.olds,
            self.given,
            [measured.bulk_energies, *(seed.bulk_energies for seed in self.seeds)],
            [measured.audit, *(seed.audit for seed in self.seeds)],
            measured.reference_forces,
            self.old_tables,
        )

    @functools.cached_property
    def force_errors(self) -> list[list[force_error.Errors]]:
        """The run's and then each seed's, on the audited structures that all of them have."""
        audits = [self.run.measured.audit, *(seed.audit for seed in self.seeds)]
        found = [force_error.by_structure(a, self.run.measured.scored_forces) for a in audits]
        shared = [name for name in found[0] if all(name in each for each in found)]
        return [[each[name] for name in shared] for each in found]
