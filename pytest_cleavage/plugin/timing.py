"""Give pytest-benchmark our timings, also under xdist, where it turns itself off.

This is the one module that leans on parts of pytest-benchmark that are not public hooks.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import pytest

from pytest_cleavage.gate.run import Run
from pytest_cleavage.plugin.late_tests import report_test
from pytest_cleavage.run.plan import Plan

#: Timings are compared only where all of these agree.
_CONDITIONS = ("device", "threads", "sample", "part", "data")


def record(session: pytest.Session, plan: Plan, runs: Sequence[Run]) -> list[str]:
    """Add an entry for each run that had no failure. Returns lines for the summary."""
    config = session.config
    benchmarks: Any = config.pluginmanager.get_plugin("pytest-benchmark")
    if benchmarks is None or benchmarks.skip:
        return []
    if config.getoption("benchmark_disable") and not config.getoption("benchmark_enable"):
        return []
    sound = [r for r in runs if r.measured.samples and not (r.measured.error or r.measured.errors)]
    entries = [_entry(run) for run in sound]
    benchmarks.benchmarks += entries
    if not (benchmarks.compare or benchmarks.compare_fail):
        return []
    lines, regressed = [], False
    for entry in entries:
        unmatched = _keep_comparable(entry, benchmarks.compared_mapping)
        slower = _regressions(entry, benchmarks)
        regressed |= bool(slower)
        problem = "\n".join(slower) or unmatched
        # With a threshold, a comparison that was not made must not pass for one that was.
        failure = problem if benchmarks.compare_fail else None
        report_test(session, f"timing[{entry.name}]", failure, skip=unmatched)
        lines += [f"timing of {entry.name}: {problem}"] if problem else []
    if benchmarks.compare_fail and len(entries) == len(benchmarks.benchmarks):
        benchmarks.compare_fail = None  # It would raise a traceback for what is reported above.
    elif benchmarks.compare_fail:  # The project's own benchmarks are still its to check.
        benchmarks.compare_fail = [_OnlyOthers(check, entries) for check in benchmarks.compare_fail]
    if regressed and (benchmarks.save or benchmarks.autosave):
        benchmarks.save = benchmarks.autosave = None
        lines.append("the timings were not saved, so that the slow run is not the next reference")
    return lines


class _OnlyOthers:
    def __init__(self, check: Any, ours: Sequence[Any]) -> None:
        self._check, self._ours = check, ours

    def fails(self, current: Any, compared: Any) -> str | None:
        return None if current in self._ours else self._check.fails(current, compared)


def _entry(run: Run) -> Any:
    from pytest_benchmark.stats import Metadata

    measured = run.measured
    name = f"{run.title}-{measured.path}"
    stub = SimpleNamespace(
        name=name,
        fullname=f"cleavage::{run.suite_name}/{run.table.name}[{run.model}-{measured.path}]",
        group=f"{run.suite_name} on {run.table.name}, time per structure",
        param=None,
        params=None,
        cprofile_stats=None,
        has_error=False,
        extra_info={
            "device": ", ".join(measured.devices),
            "threads": ", ".join(map(str, measured.threads)),
            "sample": run.sample,
            "part": run.part,
            "data": run.table.digest[:12],
        },
    )
    entry = Metadata(stub, iterations=1, options={})
    for seconds in measured.samples:
        entry.update(seconds)
    return entry


def _keep_comparable(entry: Any, saved_runs: dict[Any, dict[str, Any]]) -> str | None:
    """Drop saved entries made under other conditions. Says why, if none is left."""
    reason = (
        f"the saved run has no entry {entry.fullname}" if saved_runs else "there is no saved run"
    )
    for saved in saved_runs.values():
        if entry.fullname in saved:
            then, now = saved[entry.fullname]["extra_info"], entry.extra_info
            changed = [
                f"{k} {then.get(k)} then, {now[k]} now"
                for k in _CONDITIONS
                if then.get(k) != now[k]
            ]
            if changed:
                reason = "; ".join(changed)
                del saved[entry.fullname]
    matched = any(entry.fullname in saved for saved in saved_runs.values())
    return None if matched else f"not compared: {reason}"


def _regressions(entry: Any, benchmarks: Any) -> list[str]:
    return [
        f"slower than {path}: {failure}"
        for path, saved in benchmarks.compared_mapping.items()
        if entry.fullname in saved
        for check in benchmarks.compare_fail or []
        if (failure := check.fails(entry, saved[entry.fullname]["stats"]))
    ]
