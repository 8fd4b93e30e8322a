"""The suite's own checks, such as whether one material broke whatever the average did."""

from collections.abc import Iterator

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.suites.change import Change


def check(comparison: Comparison) -> Iterator[Finding]:
    measured, suite = comparison.run.measured, comparison.run.suite
    change = Change(
        comparison.table,
        comparison.new,
        comparison.olds,
        comparison.given,
        [measured.bulk_energies, *(seed.bulk_energies for seed in comparison.seeds)],
        [measured.audit, *(seed.audit for seed in comparison.seeds)],
        measured.reference_forces,
    )
    yield from suite.regressions(change)
