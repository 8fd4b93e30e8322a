"""The gate: from a run to its verdict."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_cleavage import results
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.finding import Finding, failure, note
from pytest_cleavage.gate import bounds, causes, evidence, scores, set_change
from pytest_cleavage.gate.checks import contract, coverage, drift, invariants, metrics, soundness
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.baseline_store import BaselineStore
from pytest_cleavage.results.rules import Rules, bounds_for
from pytest_cleavage.results.run import Run
from pytest_cleavage.results.verdict import Verdict
from pytest_cleavage.suites.watch import Watch


@dataclass(frozen=True)
class Gate:
    rules: Rules
    rootdir: Path

    def store(self, built_in: bool) -> BaselineStore:
        return BaselineStore(self.rootdir, self.rules.baselines, with_shipped=built_in)

    def tolerances(self, run: Run) -> dict[str, float]:
        return bounds_for(self.rules.tolerances, run.suite_name, run.table.name)

    def inspect(self, run: Run, incomplete: str | None = None) -> Verdict:
        """The metrics, and what is wrong with the run on its own. It is not judged."""
        findings = list(soundness.check(run, incomplete, self.tolerances(run)))
        return Verdict(findings, judged=False, metrics=run.metrics)

    def judge(
        self, run: Run, incomplete: str | None = None, against: tuple[str, Baseline] | None = None
    ) -> Verdict:
        """`against` is a name and a baseline, to use in place of the one that the rules lead to."""
        verdict = self.inspect(run, incomplete)
        if run.part:
            advice = "`pytest-cleavage merge` gives the verdict of all the parts"
            verdict.findings.append(note("part", advice))
            return verdict
        if self.rules.rank:
            if run.measured.provenance:
                self.finish(run, verdict, None)
            return verdict
        verdict.judged, comparison = True, None
        if run.measured.provenance is None:
            return verdict
        try:
            if against:
                verdict.baseline = against[0]
            if baseline := against[1] if against else self._find_baseline(run, verdict):
                comparison = self.compare(run, baseline, verdict)
        except CleavageError as error:
            verdict.findings.append(failure("baseline", str(error)))
        else:
            verdict.findings += list(self._dropped_tolerances(run, verdict))
        self.finish(run, verdict, comparison)
        verdict.details += evidence.write(run.model, run.measured, verdict.failures, self.rootdir)
        return verdict

    def check(self, run: Run, baseline: Baseline) -> tuple[Comparison, list[Watch], list[Finding]]:
        """The four rules. Raises CleavageError if the baseline is not for this data."""
        set_change.check_comparable(run, baseline)
        comparison = Comparison.of(run, baseline, given := self.tolerances(run))
        found = [
            *set_change.notes(run, baseline),
            *coverage.lost_elements(run, baseline),
            *coverage.lost_unreferenced(run, comparison.seeds[0]),
            *invariants.check(run, comparison.seeds, given),
            *contract.check(comparison),
            *coverage.unshared_rows(comparison),
        ]
        if not len(comparison.table):
            return comparison, [], found
        watches = list(drift.watches(comparison))
        for watch in (*metrics.watches(comparison), *run.suite.watches(comparison.change)):
            watch = bounds.without(watch, self.rules.ignored_elements)
            watches.append(watch if watch.what in given else bounds.widened(watch))
        found += bounds.findings(watches)
        found += run.suite.regressions(replace(comparison.change, watches=watches))
        return comparison, watches, found

    def compare(self, run: Run, baseline: Baseline, verdict: Verdict) -> Comparison:
        """Add all that comes of holding the run against the baseline."""
        comparison, watches, found = self.check(run, baseline)
        verdict.findings += found
        if not len(comparison.table):
            return comparison
        vars(verdict).update(scores.side_by_side(comparison))
        verdict.blame, verdict.details = causes.explain(comparison, watches, verdict.failures)
        if verdict.failures:  # The cause says it, if it matters.
            verdict.findings = [each for each in verdict.findings if each.what != "offsets"]
        is_own = not (self.rules.against_model or self.rules.against_file)
        if not comparison.same_weights:
            verdict.findings += causes.advice(comparison, watches, verdict.failures)
            if is_own and not verdict.failures:
                verdict.findings += metrics.improvement(run, watches)
        return comparison

    def finish(self, run: Run, verdict: Verdict, comparison: Comparison | None) -> None:
        """Add the limits, the intervals, and what the verdict covers."""
        if len(run.scored[0]):
            limits = bounds_for(self.rules.limits, run.suite_name, run.table.name)
            verdict.findings += metrics.against_limits(run, limits, verdict.baseline_predictions)
            verdict.intervals = verdict.intervals or scores.own_intervals(run)
        elif not run.measured.errors and not run.measured.error:
            verdict.findings.append(coverage.nothing_scored(run))
        verdict.findings += coverage.by_training_set(run, comparison)
        verdict.findings += coverage.summary(run, comparison)

    def audited_before(self, run: Run) -> list[str]:
        """What the run's baseline audited. A set that has grown might choose other structures."""
        with suppress(CleavageError):  # The verdict will say what is wrong.
            found = self.stored_baseline(run)
            return list(found[1].audit.structures) if found and found[1].audit else []
        return []

    def stored_baseline(self, run: Run) -> tuple[Path, Baseline] | None:
        if self.rules.against_file:
            path = self.rootdir / self.rules.against_file
            return path, results.baseline_in(path, run)
        model = self.rules.against_model or run.baseline_name
        store = self.store(run.built_in or bool(self.rules.against_model))
        found = store.find(run.suite_name, run.table.name, model)
        return (found, Baseline.read(found)) if found else None

    def _find_baseline(self, run: Run, verdict: Verdict) -> Baseline | None:
        """None if there are only published figures, with which the run is then compared."""
        model = self.rules.against_model or run.baseline_name
        store = self.store(run.built_in or bool(self.rules.against_model))
        key = run.suite_name, run.table.name, model
        if stored := self.stored_baseline(run):
            verdict.baseline = store.show(stored[0])
            return stored[1]
        published = run.suite.published(run.source)
        if not (published and model in published.rows and store.reads_shipped):
            message = f"there is no baseline {store.show(store.own_path(*key))}"
            if not verdict.failures and not self.rules.against_model:
                message += "; to adopt this run as it, run `pytest-cleavage accept`"
                if self.store(True).find(*key) or (published and model in published.rows):
                    message += f", or compare with the stock model by --cleavage-against={model}"
            raise CleavageError(message)
        row = published.rows[model]
        verdict.baseline = f"{store.show(published.path)} ({published.title}, {row['name']})"
        verdict.findings += coverage.lost_elements(run, None)
        if len(run.scored[0]):
            verdict.baseline_metrics = {name: row.get(name) for name in run.suite.metrics}
            verdict.changes = scores.changes(verdict.baseline_metrics, run.metrics)
            verdict.findings += metrics.against_published(run, published, row, self.tolerances(run))
        if run.assumed_variant:
            message = f"the paper's variant is a guess: {run.assumed_variant}"
            verdict.findings.append(note("variant", message))
        return None

    def _dropped_tolerances(self, run: Run, verdict: Verdict) -> Iterator[Finding]:
        """A tolerance that the user set must have been applied to something."""
        applied = {finding.what for finding in verdict.findings if finding.status != "note"}
        for key in self.tolerances(run):
            if key not in applied and len(run.scored[0]):
                why = "this run and its baseline give it nothing to compare"
                yield failure(key, f"{key} has a tolerance, but {why}")
