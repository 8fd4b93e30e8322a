"""The gate: from a run to its verdict, and from a sound run to a baseline."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_cleavage.errors import CleavageError, some
from pytest_cleavage.gate import compare, documents, published, results
from pytest_cleavage.gate.baseline import Baseline, Shelves, rounded
from pytest_cleavage.gate.rules import Rules
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Verdict


@dataclass(frozen=True)
class Gate:
    rules: Rules
    root: Path

    @property
    def shelves(self) -> Shelves:
        return Shelves(self.root, self.rules.baselines)

    def judge(self, run: Run, incomplete: str | None = None) -> Verdict:
        """`incomplete` says why the session as a whole cannot pass."""
        verdict = _begin(run, incomplete)
        if run.part:
            verdict.judged = False
            verdict.notes.append("`pytest-cleavage merge` gives the verdict of all the parts")
        elif run.measured.provenance:
            try:
                self._compare(run, verdict)
            except CleavageError as error:
                verdict.problems.append(str(error))
            self._finish(run, verdict)
        return verdict

    def update(self, run: Run, incomplete: str | None = None) -> Verdict:
        """Store the run as its baseline, unless it is unsound or would lose something."""
        verdict = _begin(run, incomplete)
        if run.part:
            verdict.problems.append("a part cannot be a baseline: merge the parts first")
        self._finish(run, verdict)
        key = run.suite_name, run.table.name, run.baseline_name
        path = self.shelves.paths(*key)[0]
        try:
            if existing := self.shelves.find(*key):
                with suppress(documents.Damaged):  # Nothing is lost by replacing that.
                    _check_replacement(run, Baseline.read(existing), verdict)
            if not verdict.problems:
                Baseline.of(run).write(path)
                verdict.baseline = f"{self.shelves.show(path)}, written by this run"
        except CleavageError as error:
            verdict.problems.append(str(error))
        if verdict.problems:
            verdict.details.append("no baseline was written")
        return verdict

    def _compare(self, run: Run, verdict: Verdict) -> None:
        tolerances = self.rules.tolerances.get(run.suite_name, {})
        model = self.rules.against_model or run.baseline_name
        key = run.suite_name, run.table.name, model
        path = self.shelves.find(*key)
        if self.rules.against_file:
            path = self.root / self.rules.against_file
        if path:
            verdict.baseline = self.shelves.show(path)
            baseline = (
                results.baseline_in(path, run) if self.rules.against_file else Baseline.read(path)
            )
            _excuse(run, baseline.lacking, verdict)
            compare.with_baseline(run, baseline, tolerances, verdict)
        elif run.table.published and model in published.rows() and not self.rules.baselines:
            row = published.rows()[model]
            verdict.baseline = f"{self.shelves.show(published.PATH)} (Table 2, {row['name']})"
            _excuse(run, [], verdict)
            compare.with_published(run, row, tolerances, verdict)
            if run.guess:
                verdict.notes.append(f"the paper's variant is a guess: {run.guess}")
        else:
            wanted = self.shelves.show(self.shelves.paths(*key)[0])
            adopt = "; to adopt this run as it, run `pytest-cleavage accept`"
            sound = not verdict.problems and not self.rules.against_model
            raise CleavageError(f"there is no baseline {wanted}{adopt * sound}")

    def _finish(self, run: Run, verdict: Verdict) -> None:
        table, values = run.scored
        if len(table):
            compare.with_limits(run, self.rules.limits.get(run.suite_name, {}), verdict)
            verdict.intervals = verdict.intervals or run.suite.intervals(table, values, None)[0]
        elif not verdict.problems:
            verdict.problems.append(f"no {run.suite.noun} could be scored")


def _begin(run: Run, incomplete: str | None) -> Verdict:
    """The metrics, and what is wrong with a run whatever it is compared with."""
    verdict = Verdict()
    measured, noun = run.measured, run.suite.noun
    table, values = run.scored
    if len(table):
        verdict.metrics = rounded(run.suite.score(table, values))
        verdict.notes += run.suite.findings(table, values)
    if measured.why_plain:
        verdict.notes.append(f"took the plain path: {measured.why_plain}")
    if measured.error:
        verdict.problems.append(measured.error)
    elif incomplete or (run.missing and not run.part):
        verdict.problems.append(
            f"the run is incomplete: {incomplete or f'no result for {some(run.missing)}'}"
        )
    if (errors := measured.errors) and not run.part:
        lines = [f"  {row}: {why}" for row, why in sorted(errors.items())[:10]]
        more = [f"  and {len(errors) - 10:,} more"] if len(errors) > 10 else []
        count = f"{len(errors):,} of {len(run.table):,} {noun}s failed, and are not in the metrics:"
        verdict.problems.append("\n".join([count, *lines, *more]))
    return verdict


def _excuse(run: Run, lacked_before: Collection[str], verdict: Verdict) -> None:
    rows = sorted(run.measured.lacking)
    if lost := [symbol for symbol in run.lacked_elements if symbol not in lacked_before]:
        verdict.problems.append(
            f"the model lacks {some(lost, 10)}, which the baseline had: no value for {some(rows)}"
        )
    elif rows:
        verdict.notes.append(
            f"scored without {len(run.table) - len(run.scored[0]):,} {run.suite.noun}s: "
            f"the model lacks {some(run.lacked_elements, 10)}"
        )


def _check_replacement(run: Run, old: Baseline, verdict: Verdict) -> None:
    if run.sample and run.sample < (old.sample or run.sample + 1):
        verdict.problems.append("a sample cannot replace a fuller baseline")
    if old.digest == run.table.digest:
        _excuse(run, old.lacking, verdict)
