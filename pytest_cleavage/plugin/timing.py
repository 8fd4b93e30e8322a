"""The timing tests: measure when pytest-benchmark saves or compares, and confirm a slowdown."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.plugin.benchmarks import Benchmarks, Entry, entry_name, make_entry
from pytest_cleavage.plugin.hooks import WORKER
from pytest_cleavage.plugin.late_tests import report_test
from pytest_cleavage.results.run import Run
from pytest_cleavage.run import timing
from pytest_cleavage.run.plan import Plan

#: A slowdown is reported only if this many measurements in a row show it.
ATTEMPTS = 3

_REMOTE = (
    "a timing is measured on the machine that pytest starts on, and this run's workers are "
    "elsewhere. Save and compare timings in a run on the model's machine, without --tx"
)


class _Outcome(NamedTuple):
    entry: Entry
    #: Why it has nothing to be compared with.
    unmatched: str | None = None
    regressions: Sequence[str] = ()


def record(session: pytest.Session, plan: Plan, runs: Sequence[Run]) -> list[str]:
    """Add an entry for each run, and a test if it is compared. Returns lines for the summary."""
    config = session.config
    plugin = config.pluginmanager.get_plugin("pytest-benchmark")
    if plugin is None:  # Then pytest refuses its options.
        return []
    benchmarks = Benchmarks(plugin)
    if _turned_off(config, benchmarks):
        return []
    if not (benchmarks.compares or benchmarks.saves):
        for run in runs if _wants_table(config) else ():
            if run.measured.samples and not (run.measured.error or run.measured.errors):
                benchmarks.add(make_entry(run, "time per structure", run.measured.samples, {}))
        return []
    worker: Any = config.pluginmanager.get_plugin(WORKER)
    worker.stop_model()
    lines, fit_to_save = [], True
    for run in runs:
        failure = skip = None
        try:
            entry, unmatched, regressions = _judge(config, plan, run, benchmarks)
        except CleavageError as error:
            failure, fit_to_save = f"not timed: {error}", False
        else:
            benchmarks.add(entry)
            if regressions:
                failure = "\n".join([*regressions, f"That is the best of {ATTEMPTS} measurements."])
                fit_to_save = False
            elif unmatched:
                skip = f"not compared: {unmatched}"
                # With a threshold, a comparison that was not made must not pass for one that was.
                failure = skip if benchmarks.has_threshold else None
        if failure or benchmarks.compares:
            report_test(session, f"timing[{entry_name(run)}]", failure, skip=skip)
        if failure or skip:
            lines.append(f"timing of {entry_name(run)}: {failure or skip}")
    benchmarks.leave_only_others_to_check()
    if not fit_to_save and benchmarks.cancel_saving():
        lines.append("the timings were not saved, so that this run is not the next reference")
    return lines


def _wants_table(config: pytest.Config) -> bool:
    """pytest-benchmark's table is 200 columns wide, so it is shown only to those who ask."""
    typed = any(str(each).startswith("--benchmark-") for each in config.invocation_params.args)
    return typed or config.getoption("benchmark_enable") or config.getoption("benchmark_only")


def _turned_off(config: pytest.Config, benchmarks: Benchmarks) -> bool:
    """Nothing turns off a comparison, and `addopts` does not turn off a saving that was typed."""
    typed = {str(argument).partition("=")[0] for argument in config.invocation_params.args}
    off = set()
    if config.getoption("benchmark_skip") and not config.getoption("benchmark_only"):
        off.add("--benchmark-skip")
    if config.getoption("benchmark_disable") and not config.getoption("benchmark_enable"):
        off.add("--benchmark-disable")
    saving = {"--benchmark-save", "--benchmark-autosave", "--benchmark-json"}
    if benchmarks.compares or (typed & saving and not typed & off):
        return False
    return bool(off)


def _judge(config: pytest.Config, plan: Plan, run: Run, benchmarks: Benchmarks) -> _Outcome:
    if run.measured.error or run.measured.errors:
        raise CleavageError("the model failed in this run; see its gate")
    if _has_remote_workers(config):
        raise CleavageError(_REMOTE)
    entries = [_measure(config, plan, run)]
    if not benchmarks.compares:
        return _Outcome(entries[0])
    if unmatched := benchmarks.keep_comparable(entries[0]):
        return _Outcome(entries[0], unmatched)
    while benchmarks.regressions(entries[-1]):
        if len(entries) == ATTEMPTS:
            best = min(entries, key=lambda entry: entry["mean"])
            return _Outcome(best, regressions=benchmarks.regressions(best))
        entries.append(_measure(config, plan, run))
    return _Outcome(entries[-1])


def _measure(config: pytest.Config, plan: Plan, run: Run) -> Entry:
    (spec,) = (spec for spec in plan.models if spec.label == run.model)
    selection = next(each for each in plan.selections if each.table is run.table)
    with _captured(config):
        found = timing.measure(plan, spec, selection, run.measured)
    conditions = {
        "method": timing.METHOD,
        "device": found.device,
        "sample": run.sample,
        "part": run.part,
        "data": run.table.digest[:12],
        "structures": found.rows,
    }
    return make_entry(run, "standard time per structure", found.seconds, conditions)


def _has_remote_workers(config: pytest.Config) -> bool:
    specs = config.getoption("tx") if config.pluginmanager.has_plugin("dsession") else []
    return any(re.search(r"\b(ssh|vagrant_ssh|socket|via)=", spec) for spec in specs)


@contextmanager
def _captured(config: pytest.Config) -> Iterator[None]:
    """Keep what the model prints out of the terminal, as a test would. A failure shows its end."""
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    if capture is None:
        yield
        return
    capture.resume_global_capture()
    try:
        yield
    except CleavageError as error:
        printed = capture.read_global_capture().err.splitlines()[-20:]
        raise CleavageError("\n".join([str(error), *printed])) from None
    finally:
        capture.suspend_global_capture()
        capture.read_global_capture()
