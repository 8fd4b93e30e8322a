"""Whether several runs can be one baseline, as trainings of one recipe."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_cleavage.core.finding import Finding, failure, note
from pytest_cleavage.gate.baseline import Baseline
from pytest_cleavage.gate.judge import SEEDS_REACH, Gate
from pytest_cleavage.gate.rules import Rules
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Verdict

#: A seed is refused if it fails against the others by this many times the bound.
_STRAY = 1.5


def check(run: Run, seeds: Sequence[Run], rootdir: Path) -> Iterator[Finding]:
    """A stray checkpoint among the seeds would widen the gate for every later run."""
    first, others = seeds[0], [seed for seed in seeds if seed is not run]
    if not others or not all(seed.metrics for seed in seeds):
        return
    rows = {(seed.table.digest, *seed.scored[0].ids) for seed in seeds}
    if len(rows) > 1:
        yield failure("seeds", "the seeds were not all scored on the same rows")
        return
    for other in seeds[: seeds.index(run)]:
        if other.measured.predictions == run.measured.predictions:
            yield failure("seeds", f"it gives the very values of {other.model}, so it is no seed")
    trial = Verdict()
    Gate(Rules(), rootdir).compare(run, Baseline.of(others), trial)
    # One other seed has no spread to go by, so only a gross failure counts.
    stray = _STRAY if len(others) > 1 else SEEDS_REACH
    if far := [each.message for each in trial.failures if each.share_of_bound > stray]:
        yield failure("seeds", "\n  ".join(["it is too unlike the other seeds:", *far[:3]]))
    name, metric = next(iter(run.suite.metrics.items()))
    values = [value for seed in seeds if (value := seed.metrics[name]) is not None]
    if run is first and values:
        span = f"from {metric.quantity(min(values))} to {metric.quantity(max(values))}"
        yield note("seeds", f"the seeds' {name} runs {span}, and the gate will allow for that")
