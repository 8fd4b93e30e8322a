"""A baseline holds a model's answers, and gates them still when its set is corrected or grows."""

from collections.abc import Iterator

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.finding import Finding
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.run import Run

_UPDATE = "run once with --cleavage-update"


def has_changed(run: Run, baseline: Baseline) -> bool:
    return not run.table.is_same_data(baseline.digest, baseline.terms_digest)


def check_comparable(run: Run, baseline: Baseline) -> None:
    """Raises CleavageError unless the baseline's values are for this run's structures."""
    if not has_changed(run, baseline):
        return
    if (baseline.suite, baseline.data) != (run.suite_name, run.table.name):
        ours = f"{run.suite_name} on {run.table.name}"
        raise CleavageError(
            f"the baseline is of {baseline.suite} on {baseline.data}, and this run of {ours}"
        )
    if why := _why_not(run, baseline):
        advice = f"if that is meant, {_UPDATE}"
        raise CleavageError(f"the data changed since the baseline was made: {why}; {advice}")


def _why_not(run: Run, baseline: Baseline) -> str | None:
    now, before = run.table.structure_hashes, baseline.structures
    if moved := [row for row in now if before.get(row, now[row]) != now[row]]:
        return f"the structures or weights of {some(moved)} are not the same"
    if baseline.digest == run.table.digest:
        return "its structures now make the values with other weights"
    if baseline.predictions.keys().isdisjoint(run.table.ids):
        return f"they share no {run.suite.noun}"
    return run.suite.why_no_baseline(run.source, *run.scored) if len(run.scored[0]) else None


def new_rows(run: Run, baseline: Baseline) -> set[str]:
    """A baseline of a sample cannot tell which rows are new, but for a run of as large a sample."""
    if not has_changed(run, baseline) or baseline.sample not in (None, run.sample):
        return set()
    return set(run.table.ids).difference(baseline.structures, baseline.predictions)


def notes(run: Run, baseline: Baseline) -> Iterator[Finding]:
    if not has_changed(run, baseline):
        return
    noun, new = run.suite.noun, new_rows(run, baseline)
    gone = [] if run.sample else sorted(baseline.predictions.keys() - run.table.ids)
    held = len(baseline.predictions.keys() & run.table.ids)
    version = f" to version {run.table.version}" if run.table.version else ""
    parts = [f"the baseline's {held:,} {noun}s are scored on today's references"]
    if new:
        parts.append(f"{len(new):,} new {noun}s are not gated")
    if gone:
        parts.append(f"{len(gone):,} are no longer in the set ({some(gone, 3)})")
    if not (baseline.structures or run.source.location in run.suite.named_data):
        parts.append("it is too old to show that their structures are the same")
    message = f"the set has changed{version}: {'; '.join(parts)}. To catch up, {_UPDATE}"
    yield Finding("set", "note", message, new=len(new))
