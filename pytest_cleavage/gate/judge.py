"""The gate: from a run to its verdict."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.finding import Finding, failure, note
from pytest_cleavage.gate import results, set_change
from pytest_cleavage.gate.baseline import Baseline
from pytest_cleavage.gate.baseline_store import BaselineStore
from pytest_cleavage.gate.checks import coverage, drift, invariants, metrics, soundness
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.gate.rules import Rules, bounds_for
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Verdict

#: A failure further past its bound than this, such as lost reference energies, is no seed's doing.
SEEDS_REACH = 4
_SEEDS_ADVICE = (
    "another seed alone can move a model this much; to allow for that, make the baseline from "
    "several trainings: --cleavage-update --cleavage-checkpoint='seeds/*'"
)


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
        return verdict

    def compare(self, run: Run, baseline: Baseline, verdict: Verdict) -> Comparison:
        """Add all that comes of holding the run against the baseline."""
        set_change.check_comparable(run, baseline)
        comparison = Comparison.of(run, baseline, self.tolerances(run))
        found, seeds = verdict.findings, comparison.seeds
        found += set_change.notes(run, baseline)
        found += coverage.lost_elements(run, baseline)
        found += coverage.lost_unreferenced(run, seeds[0])
        found += invariants.check(run, seeds)
        found += coverage.unshared_rows(comparison)
        found += coverage.unsteady_rows(comparison)
        table, old, new = comparison.table, comparison.change.old, comparison.new
        if not len(table):
            return comparison
        verdict.baseline_predictions = dict(zip(table.ids, old.tolist(), strict=True))
        by_chance = [
            *metrics.against_baseline(comparison, verdict),
            *run.suite.regressions(comparison.change),
        ]
        found += [*drift.check(comparison), *by_chance]
        lines: list[str] = []
        if causes := verdict.failures or metrics.worsened(comparison, by_chance):
            verdict.blame, lines = run.suite.blame(comparison.change, causes)
        if verdict.failures:
            verdict.details += lines
            verdict.details += run.suite.details(table, old, new) if (old != new).any() else []
        elif not (comparison.same_weights or self.rules.against_model or self.rules.against_file):
            found += metrics.slack(run, by_chance)
        if not comparison.same_weights:
            found += _about_new_weights(comparison, verdict, by_chance)
        return comparison

    def finish(self, run: Run, verdict: Verdict, comparison: Comparison | None) -> None:
        """Add the limits, the intervals, and what the verdict covers."""
        if len(run.scored[0]):
            limits = bounds_for(self.rules.limits, run.suite_name, run.table.name)
            verdict.findings += metrics.against_limits(run, limits, verdict)
            verdict.intervals = verdict.intervals or metrics.own_intervals(run)
        elif not run.measured.errors and not run.measured.error:
            verdict.findings.append(coverage.nothing_scored(run))
        verdict.findings += coverage.summary(run, comparison)

    def audited_before(self, run: Run) -> list[str]:
        """What the run's baseline audited. A set that has grown might choose other structures."""
        with suppress(CleavageError):  # The verdict will say what is wrong.
            found = self._stored_baseline(run)
            return list(found[1].audit.structures) if found and found[1].audit else []
        return []

    def _stored_baseline(self, run: Run) -> tuple[Path, Baseline] | None:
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
        if stored := self._stored_baseline(run):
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
        verdict.findings += metrics.against_published(
            run, published, row, self.tolerances(run), verdict
        )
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


def _about_new_weights(
    comparison: Comparison, verdict: Verdict, by_chance: list[Finding]
) -> Iterator[Finding]:
    provenance, seeds = comparison.run.measured.provenance, comparison.seeds
    if provenance and provenance.weights and seeds[0].provenance.weights:
        others = "the baseline" if len(seeds) == 1 else f"any of the baseline's {len(seeds)} seeds"
        yield note("weights", f"the weights are not those of {others}")
    else:
        yield note("weights", "the weights cannot be told, so they are judged as new ones")
    failures = verdict.failures
    may_be_seed = all(
        each in by_chance
        and each.what not in comparison.given
        and each.share_of_bound < SEEDS_REACH
        for each in failures
    )
    if failures and may_be_seed and len(seeds) == 1:
        yield note("seeds", _SEEDS_ADVICE)
