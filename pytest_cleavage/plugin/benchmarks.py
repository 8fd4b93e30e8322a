"""Give pytest-benchmark entries and read its saved ones, also under xdist, where it is turned off.

This is the one module that leans on parts of pytest-benchmark that are not public hooks.
"""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from pytest_cleavage.results.run import Run
from pytest_cleavage.run.timing import METHOD

#: pytest-benchmark's `Metadata`, which is imported only if that plugin is on.
Entry = Any

_SAVE = "run the reference commit with --benchmark-autosave"


class Benchmarks:
    def __init__(self, session: Any) -> None:
        """`session` is the plugin that is registered as `pytest-benchmark`."""
        self._session = session
        self._checks = list(session.compare_fail or [])
        self._ours: list[Entry] = []
        self.has_threshold = bool(self._checks)
        self.compares = bool(session.compare or self._checks)
        self.saves = bool(session.save or session.autosave or session.json)

    def add(self, entry: Entry) -> None:
        self._ours.append(entry)
        self._session.benchmarks.append(entry)

    def keep_comparable(self, entry: Entry) -> str | None:
        """Drop saved entries made under other conditions. Says why, if none is left."""
        saved_runs = self._session.compared_mapping.values()
        if not self._session.compare:
            return "--benchmark-compare-fail needs --benchmark-compare"
        reason = (
            f"the saved run has no entry {entry.fullname}"
            if saved_runs
            else "there is no saved run"
        )
        for saved in saved_runs:
            then = saved.get(entry.fullname)
            if then and (difference := _difference(then["extra_info"], entry.extra_info)):
                reason = difference
                del saved[entry.fullname]
        if any(entry.fullname in saved for saved in saved_runs):
            return None
        return f"{reason}. To have one to compare with, {_SAVE}"

    def regressions(self, entry: Entry) -> list[str]:
        return [
            f"slower than {path}: {failure}"
            for path, saved in self._session.compared_mapping.items()
            if entry.fullname in saved
            for check in self._checks
            if (failure := check.fails(entry, saved[entry.fullname]["stats"]))
        ]

    def leave_only_others_to_check(self) -> None:
        """pytest-benchmark would raise a traceback for what our own tests report."""
        has_others = len(self._session.benchmarks) > len(self._ours)
        checks = [_OnlyOthers(check, self._ours) for check in self._checks]
        self._session.compare_fail = checks if has_others else None

    def cancel_saving(self) -> bool:
        """Whether there was any to cancel."""
        asked = bool(self._session.save or self._session.autosave)
        self._session.save = self._session.autosave = None
        return asked


def entry_name(run: Run) -> str:
    return f"{run.title}-{run.measured.path}" if run.measured.path else run.title


def make_entry(
    run: Run, heading: str, samples: Sequence[float], conditions: Mapping[str, object]
) -> Entry:
    """Timings are compared only where all of the `conditions` agree."""
    from pytest_benchmark.stats import Metadata

    stub = SimpleNamespace(
        name=entry_name(run),
        fullname=f"cleavage::{run.suite_name}/{run.table.name}[{run.model}-{run.measured.path}]",
        group=f"{run.suite_name} on {run.table.name}, {heading}",
        param=None,
        params=None,
        cprofile_stats=None,
        has_error=False,
        extra_info=dict(conditions),
    )
    entry = Metadata(stub, iterations=1, options={})
    for seconds in samples:
        entry.update(seconds)
    return entry


def _difference(then: Mapping[str, object], now: Mapping[str, object]) -> str:
    if then.get("method") != METHOD:
        return "the saved run is from another version of pytest-cleavage, timed in another way"
    changed = [name for name in now if then.get(name) != now[name]]
    return "; ".join(f"{name} {then.get(name)} then, {now[name]} now" for name in changed)


class _OnlyOthers:
    def __init__(self, check: Any, ours: Sequence[Entry]) -> None:
        self._check, self._ours = check, ours

    def fails(self, current: Entry, compared: Any) -> str | None:
        return None if current in self._ours else self._check.fails(current, compared)
