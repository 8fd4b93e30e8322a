"""Store sound runs as baselines, and show what they replace."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.finding import Finding, failure, note
from pytest_cleavage.engine import probes
from pytest_cleavage.gate import seed_checks, set_change
from pytest_cleavage.gate.checks import contract, coverage, invariants
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.results import documents
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.baseline_store import BaselineStore
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Judged, Verdict


def by_baseline(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs that would share each baseline file."""
    groups: dict[object, list[Run]] = {}
    for run in runs:
        groups.setdefault((run.suite_name, run.table.name, run.baseline_name), []).append(run)
    return list(groups.values())


def update(gate: Gate, runs: Sequence[Run], incomplete: str | None = None) -> list[Judged]:
    """Runs that share a baseline are stored together, as seeds of one recipe, or not at all."""
    verdicts: dict[Run, Verdict] = {}
    for seeds in by_baseline(runs):
        verdicts |= zip(seeds, _store(gate, seeds, incomplete), strict=True)
    return [(run, verdicts[run]) for run in runs]


def _store(gate: Gate, seeds: Sequence[Run], incomplete: str | None) -> list[Verdict]:
    first = seeds[0]
    store = gate.store(first.built_in)
    key = first.suite_name, first.table.name, first.baseline_name
    path, verdicts = store.own_path(*key), [gate.inspect(run, incomplete) for run in seeds]
    for run, verdict in zip(seeds, verdicts, strict=True):
        verdict.judged = True
        verdict.findings += [*_own_checks(run), *seed_checks.check(run, seeds, gate.rules)]
        if run.measured.provenance:
            gate.finish(run, verdict, None)
    try:
        if existing := store.find(*key):
            with suppress(documents.Damaged):  # Nothing is lost by replacing that.
                old = Baseline.read(existing)
                for run, verdict in zip(seeds, verdicts, strict=True):
                    if existing == path:
                        verdict.findings += _other_file(run, old, store)
                    _replace(gate, run, old, len(seeds), verdict)
        if not any(verdict.failures for verdict in verdicts):
            Baseline.of(seeds, _source(first, store)).write(path)
    except CleavageError as error:
        verdicts[0].findings.append(failure("baseline", str(error)))
    refused = [run.model for run, verdict in zip(seeds, verdicts, strict=True) if verdict.failures]
    for verdict in verdicts:
        if refused and not verdict.failures:
            verdict.findings.append(failure("seeds", f"the seed {some(refused)} was refused"))
        if refused:
            verdict.details.append("no baseline was written")
        else:
            as_seed = f" as one of {len(seeds)} seeds" if len(seeds) > 1 else ""
            verdict.baseline = f"{store.show(path)}, written by this run{as_seed}"
            verdict.stored = True
    return verdicts


def _own_checks(run: Run) -> Iterator[Finding]:
    measured = run.measured
    if run.part:
        yield failure("part", "a part cannot be a baseline: merge the parts first")
    if len(run.scored[0]) and (why := run.suite.why_no_baseline(run.source, *run.scored)):
        yield failure("data", why)
    for name, deviation in measured.probes.items():
        if name != "repeat" and deviation is not None and not probes.holds(deviation):
            yield note("probe", f"{probes.explain(name, deviation)}, so that will not be gated")
    yield from contract.never_held(measured.contract)
    audited = measured.audit.structures if measured.audit else {}
    if failed := [name for name, each in audited.items() if each.problem and each.row is None]:
        why = audited[failed[0]].problem
        yield note("elements", f"no energy for {some(failed, 10)} ({why}), so none will be gated")


def _replace(gate: Gate, run: Run, old: Baseline, seeds: int, verdict: Verdict) -> None:
    """Refuse to lose what the old baseline gates, and put its metrics beside the new."""
    if run.sample and (old.sample is None or run.sample < old.sample):
        verdict.findings.append(failure("sample", "a sample cannot replace a fuller baseline"))
    if old.audit and run.measured.provenance and not run.measured.audit:
        message = "these results are of a release with no audit, so run the model again"
        verdict.findings.append(failure("audit", f"the baseline's audit would be lost: {message}"))
    if seeds < len(old.seeds):
        message = f"this replaces a baseline of {len(old.seeds)} seeds with one of {seeds}"
        verdict.findings.append(note("seeds", message))
    try:
        set_change.check_comparable(run, old)
    except CleavageError:
        verdict.baseline_metrics = old.metrics
        verdict.findings.append(note("baseline", "the old baseline was made on other data"))
        return
    if run.measured.provenance:
        verdict.findings += coverage.lost_elements(run, old)
        verdict.findings += coverage.lost_unreferenced(run, old)
        verdict.findings += invariants.lost_derivatives(run, old)
        trial = Verdict()
        gate.compare(run, old, trial)
        verdict.baseline_metrics, verdict.changes = trial.baseline_metrics, trial.changes
        verdict.change_intervals = trial.change_intervals
        verdict.baseline_predictions = trial.baseline_predictions
        if trial.failures and not verdict.failures:
            lines = ["the old baseline would have failed this run:", *trial.problems[:5]]
            verdict.findings.append(note("baseline", "\n  ".join(lines)))


def _other_file(run: Run, old: Baseline, store: BaselineStore) -> Iterator[Finding]:
    """Sets are named after their files, so two in different folders may share a name."""
    if old.digest == run.table.digest:
        return
    if old.source:
        is_other = old.source != _source(run, store)
    else:  # The first release recorded no source.
        is_other = old.predictions.keys().isdisjoint(run.table.ids)
    if is_other:
        yield failure(
            "baseline",
            f"the baseline for the name {run.table.name} is that of {old.source or 'another set'}. "
            "Rename this set, or delete that baseline if the set is gone",
        )


def _source(run: Run, store: BaselineStore) -> str:
    """A baseline is committed, so a path outside the project keeps only its last two names."""
    path = Path(store.relative(Path(run.source.location)))
    return str(Path("…", *path.parts[-2:]) if path.is_absolute() else path)
