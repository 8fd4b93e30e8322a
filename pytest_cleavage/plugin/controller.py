"""In the process that reports: gather the shards, judge each run, and write the results."""

import json
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import pytest

from pytest_cleavage.errors import CleavageError, nearest
from pytest_cleavage.gate.journal import Journal
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.gate.results import Results, forget_last, keep_as_last
from pytest_cleavage.gate.rules import Rules
from pytest_cleavage.gate.run import Measured, Run
from pytest_cleavage.plugin import devices, timing
from pytest_cleavage.plugin.late_tests import report_test
from pytest_cleavage.plugin.options import Settings
from pytest_cleavage.plugin.plan import Plan, Selection, run_key
from pytest_cleavage.plugin.progress import Progress
from pytest_cleavage.plugin.worker import BUILT_IN, PIECE
from pytest_cleavage.report import outputs, tables, terminal


class _Gathering:
    """A run, and the shards that it still waits for."""

    def __init__(self, run: Run, selection: Selection, journal: Journal) -> None:
        self.run, self.selection, self.journal = run, selection, journal
        self.waiting = set(range(len(selection.shards)))


class Controller:
    def __init__(self, config: pytest.Config, plan: Plan, rules: Rules) -> None:
        self._config, self._plan, self._settings = config, plan, Settings(config)
        self._gate = Gate(rules, config.rootpath)
        self._gatherings: dict[tuple[str, str], _Gathering] = {}
        self._started = False
        self._results: Results | None = None
        self._lines: list[str] = []
        self._outputs = {kind: self._settings.path(kind) for kind in outputs.KINDS}
        read = [rules.against_file, *(each.source.location for each in plan.selections)]
        outputs.check_distinct(self._outputs, [config.rootpath / path for path in read if path])
        for selection in plan.selections:
            self._expect(selection)
        remote = any(not spec.startswith("popen") for spec in config.getoption("tx", None) or [])
        if not remote:
            devices.choose(plan.device)
        if plan.isolate and not remote and not config.getoption("collectonly"):
            self._build_environments()
        total = sum(sum(map(len, each.selection.shards)) for each in self._gatherings.values())
        self._progress = Progress(config, total)

    def _expect(self, selection: Selection) -> None:
        whole = selection.dataset.table
        table = whole.take(np.sort(np.concatenate(selection.groups))) if selection.sample else whole
        for spec in self._plan.models:
            run = Run(
                selection.suite,
                spec.label,
                spec.name,
                selection.source,
                table,
                selection.sample,
                selection.part,
                spec.guess,
            )
            journal = Journal(self._config.rootpath, run)
            self._gatherings[spec.label, selection.suite] = _Gathering(run, selection, journal)
            if self._settings["resume"]:
                self._plan.saved[run_key(spec, selection)] = journal.saved()
        for bounds in (self._gate.rules.tolerances, self._gate.rules.limits):
            for key in bounds.get(selection.suite, {}):
                where = key.partition(":")[2]
                if ":" in key and where not in (known := run.suite.slices(table)):
                    raise CleavageError(
                        f"{key}: this run has no {run.suite.noun} in the slice {where!r}. "
                        + nearest(where, known)
                    )

    def _build_environments(self) -> None:
        """Here, before the workers start, the installer's progress can be seen."""
        from pytest_cleavage.models.environments import isolated_python

        for spec in self._plan.models:
            if spec.family and not spec.python:
                isolated_python(spec)

    def pytest_report_header(self) -> list[str]:
        models = ", ".join(spec.label for spec in self._plan.models)
        lines = [f"cleavage models: {models}"]
        for selection in self._plan.selections:
            run = self._gatherings[self._plan.models[0].label, selection.suite].run
            lines.append(f"cleavage data: {'; '.join([tables.heading(run), *run.table.notes])}")
        if self._settings["resume"]:
            lines.append(
                f"cleavage resume: {sum(map(len, self._plan.saved.values()))} saved shards"
            )
        return lines

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        devices.assign_slots(specs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["cleavage"] = self._plan.to_json()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        sent = vars(report).pop(PIECE, None)
        if not self._started and (sent or report.nodeid.startswith(f"{BUILT_IN}::")):
            self._started = True
            forget_last(self._config.rootpath)
        if not sent:
            return
        label, suite, shard, fields = json.loads(sent)
        piece = Measured(**fields)
        for (model, name), gathering in self._gatherings.items():
            if model == label and piece.error:
                gathering.run.measured.absorb(piece)
            elif (model, name) == (label, suite) and shard in gathering.waiting:
                gathering.waiting.remove(shard)
                gathering.run.measured.absorb(piece)
                if not piece.errors:  # A failure may have been the machine's: try it again.
                    gathering.journal.add(gathering.selection.shard_key(shard), piece)
                self._progress.advance(len(piece.predictions) + len(piece.failures))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        # No collected test is sure to run last, and by `sessionfinish` the exit status is fixed.
        try:
            return (yield)
        finally:
            if not any(self._config.getoption(name, None) for name in ("collectonly", "setuponly")):
                self._conclude(session)

    def _conclude(self, session: pytest.Session) -> None:
        gatherings = list(self._gatherings.values())
        waiting = sum(len(each.waiting) for each in gatherings if not each.run.measured.error)
        total = sum(len(each.selection.shards) for each in gatherings)
        incomplete = f"{waiting} of {total} shards did not run" if waiting else None
        decide = self._gate.update if self._settings["update"] else self._gate.judge
        judged = [(each.run, decide(each.run, incomplete)) for each in gatherings]
        results = Results(self._gate.rules, judged, incomplete)
        if self._started:
            self._results = results
            keep_as_last(results, self._config.rootpath)
            for run, verdict in judged:
                name = f"{'part' if run.part else 'gate'}[{run.title}]"
                failure = "\n".join(terminal.explanation(verdict)) if verdict.problems else None
                properties = {"baseline": verdict.baseline, **verdict.metrics}
                report_test(session, name, failure, properties)
            if not incomplete:
                self._lines += timing.record(session, [run for run, _ in judged])
        try:
            outputs.write(results, self._outputs)
        except CleavageError as error:
            report_test(session, "results", str(error))
            return
        for each in gatherings:
            if not incomplete and not each.run.measured.error and not each.run.measured.errors:
                each.journal.clear()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._results is None:
            if not self._config.getoption("collectonly"):
                terminalreporter.write_line("cleavage: no shard ran, so there is no verdict")
            return
        terminalreporter.section("cleavage")
        for line in [*terminal.summary(self._results.runs), *self._lines]:
            colours = {"red": line.startswith("FAILED"), "green": line.startswith("PASSED")}
            terminalreporter.write_line(line, **colours)
