"""In the process that reports: take the shards' values from the reports, and end on the gate."""

from collections.abc import Generator, Sequence
from typing import Any

import msgspec
import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.plugin import timing
from pytest_cleavage.plugin.last_run import is_dry_run
from pytest_cleavage.plugin.late_tests import report_test
from pytest_cleavage.plugin.options import Options
from pytest_cleavage.plugin.progress import Progress
from pytest_cleavage.plugin.selection import Selected
from pytest_cleavage.plugin.worker import PIECE, is_built_in
from pytest_cleavage.report import outputs, tables, terminal
from pytest_cleavage.results import Results
from pytest_cleavage.run import devices, last
from pytest_cleavage.run.gathering import Gathering, Piece
from pytest_cleavage.run.loaded_model import with_environment
from pytest_cleavage.run.plan import Plan
from pytest_cleavage.run.settings import Settings

_NO_SHARD = (
    "No shard ran, so there is no verdict. If -k, -m or --deselect left them out on purpose, "
    'say so with -m "not cleavage" or --deselect=cleavage.'
)


class Controller:
    def __init__(
        self, config: pytest.Config, settings: Settings, plan: Plan, selected: Selected
    ) -> None:
        self._config, self._settings, self._plan, self._selected = config, settings, plan, selected
        self._outputs = {kind: Options(config).path(kind) for kind in outputs.KINDS}
        read = [plan.rules.against_file, *(each.source.location for each in plan.selections)]
        outputs.check_distinct(self._outputs, [config.rootpath / path for path in read if path])
        self._gathering = Gathering(plan, settings)
        self._sent_plan = plan.to_json()
        self._started = False
        self._results: Results | None = None
        self._lines = list(plan.notes)
        self._gpus: list[str] = []
        if all(spec.startswith("popen") for spec in config.getoption("tx", None) or []):
            self._gpus = [f"{d.name} ({d.model})" for d in devices.choose(plan.device) if d.visible]
            if not config.getoption("collectonly"):
                for spec in plan.models:  # Before the workers start, the installer can be seen.
                    with_environment(spec, plan)
        self._progress = Progress(config, self._gathering.rows)

    def pytest_report_header(self) -> list[str]:
        models = self._plan.models
        lines = [f"cleavage models: {', '.join(spec.label for spec in models)}"]
        lines += dict.fromkeys(
            f"cleavage licence: {spec.name} is not for commercial use ({spec.licence})"
            for spec in models
            if spec.is_non_commercial
        )
        if self._gpus:
            lines.append(f"cleavage GPUs: {', '.join(self._gpus)}")
        for run in self._gathering.runs:
            if run.model == models[0].label:
                lines.append(f"cleavage data: {'; '.join([tables.heading(run), *run.table.notes])}")
        if self._settings.resume:
            saved = sum(map(len, self._plan.saved.values()))
            lines.append(f"cleavage resume: {saved} saved shards")
        return lines

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        devices.assign_slots(specs)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["cleavage"] = self._sent_plan

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        sent = vars(report).pop(PIECE, None)
        if not self._started and (sent or is_built_in(report.nodeid)):
            self._started = True
            last.forget(self._settings.root)
        if sent:
            piece = msgspec.json.decode(sent, type=Piece)
            if why := piece.measured.why_cpu:
                self._progress.say_once(f"{piece.model} runs on the CPU: {why}")
            if rows := self._gathering.add(piece):
                self._progress.advance(rows)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        # No collected test is sure to run last, and by `sessionfinish` the exit status is fixed.
        try:
            return (yield)
        finally:
            if not is_dry_run(self._config.option):
                self._conclude(session)

    def _conclude(self, session: pytest.Session) -> None:
        results = self._gathering.conclude()
        if self._started:
            self._results = results
            last.keep(results, self._settings.root)
            for run, verdict in results.runs:
                kind = "part" if run.part else "rank" if results.rules.rank else "gate"
                name = f"{kind}[{run.title}]"
                failure = "\n".join(terminal.explanation(verdict)) if verdict.failures else None
                properties = {"baseline": verdict.baseline, **verdict.metrics}
                report_test(session, name, failure, properties)
            if not results.incomplete:
                self._lines += timing.record(session, self._plan, self._gathering.runs)
        elif not (self._selected.leaves_out_gate or session.testsfailed):
            report_test(session, "gate", _NO_SHARD)
        try:
            outputs.write(results, self._outputs)
        except CleavageError as error:
            report_test(session, "results", str(error))
        else:
            self._gathering.forget_finished()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield  # The verdict comes after all that pytest and other plugins have to say.
        if self._results is None:
            if not self._config.getoption("collectonly"):
                terminalreporter.write_line("cleavage: no shard ran, so there is no verdict")
            return
        terminalreporter.section("cleavage")
        for line in self._lines:
            terminalreporter.write_line(line)
        option = self._config.option
        explained = option.tbstyle not in ("no", "line") and not option.no_summary
        for text, state in terminal.summary(self._results.runs, self._plan.rules.rank, explained):
            terminalreporter.write_line(text, red=state == "failed", green=state == "passed")
