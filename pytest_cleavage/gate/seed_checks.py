"""Whether several runs can be one baseline, as trainings of one recipe."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_cleavage.core.finding import Finding, failure
from pytest_cleavage.gate import bounds
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.results.run import Run


def check(run: Run, seeds: Sequence[Run], rules: Rules) -> Iterator[Finding]:
    """A stray checkpoint among the seeds would move the baseline for every later run."""
    others = [seed for seed in seeds if seed is not run]
    if not others or not all(seed.metrics for seed in seeds):
        return
    if len({(seed.table.digest, *seed.scored[0].ids) for seed in seeds}) > 1:
        yield failure("seeds", "the seeds were not all scored on the same rows")
        return
    for other in seeds[: seeds.index(run)]:
        if other.measured.predictions == run.measured.predictions:
            yield failure("seeds", f"it gives the very values of {other.model}, so it is no seed")
    gate = Gate(Rules(ignored_elements=rules.ignored_elements), Path())
    for other in others:
        found = gate.check(run, Baseline.of([other]))[2]
        failed = (each for each in found if each.status == "failed")
        if far := [each.message for each in failed if each.share_of_bound > bounds.MOST_WIDENING]:
            heading = f"it is too unlike the other seeds, such as {other.model}:"
            yield failure("seeds", "\n  ".join([heading, *far[:3]]))
            return
