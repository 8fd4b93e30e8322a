"""What a change is due to, and what the user can do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding, note
from pytest_cleavage.gate import bounds
from pytest_cleavage.gate.checks import drift
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.suites.blame import Blame
from pytest_cleavage.suites.watch import Watch


def explain(
    comparison: Comparison, watches: Sequence[Watch], failures: Sequence[Finding]
) -> tuple[Blame, list[str]]:
    """A run that passed is blamed too, if a metric is worse."""
    run, change = comparison.run, replace(comparison.change, watches=watches)
    has_moved = abs(change.new - change.old).max() > run.suite.drift
    if not failures:
        worse = [w for w in watches if w.what in run.metric_types and w.worse_by[0] > 0]
        found = list(bounds.findings(worse)) if has_moved else []
        return replace(run.suite.blame(change, found)[0], cause="") if found else Blame(), []
    blamed, lines = run.suite.blame(change, failures)
    lines += run.suite.details(change.table, change.old, change.new) if has_moved else []
    watched = {watch.what for watch in watches}
    if not all(each.what in watched for each in failures):  # That failure is its own cause.
        return replace(blamed, cause=""), lines
    if comparison.same_weights and any(each.what in drift.CHECKS for each in failures):
        lines = [blamed.cause] * bool(blamed.cause and has_moved) + lines
        return replace(blamed, cause=_not_the_weights(comparison)), lines
    return blamed, lines


def _not_the_weights(comparison: Comparison) -> str:
    ours, theirs = comparison.run.measured.provenance, comparison.seeds[0].provenance
    now, before = ours.packages if ours else {}, theirs.packages
    changed = [f"{n} {before[n]} → {now[n]}" for n in now if before.get(n, now[n]) != now[n]]
    culprit = f"the code or a package ({some(changed)})" if changed else "the code"
    return f"{culprit} changed the answers, though the weights are the baseline's"


def advice(
    comparison: Comparison, watches: Sequence[Watch], failures: Sequence[Finding]
) -> Iterator[Finding]:
    """For a run that was judged as new weights."""
    provenance, seeds = comparison.run.measured.provenance, comparison.seeds
    if not (provenance and provenance.weights and seeds[0].provenance.weights):
        yield note(
            "weights",
            "the weights cannot be told, so they are judged as new ones. To have small bugs "
            "caught too, give the factory its file as a checkpoint",
        )
        return
    widened = {watch.what for watch in watches} - comparison.given.keys()
    is_near = all(f.what in widened and f.share_of_bound < bounds.MOST_WIDENING for f in failures)
    if failures and is_near and len(seeds) == 1:
        yield note(
            "seeds",
            "if seeds of your recipe differ this much, make the baseline from several: "
            "--cleavage-update --cleavage-checkpoint='seeds/*'",
        )
