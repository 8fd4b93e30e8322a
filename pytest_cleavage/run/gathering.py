"""In the process that reports: gather the shards of every run, and conclude with their verdicts."""

import os
from dataclasses import dataclass, field

from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.gate.update import update
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.results import Results
from pytest_cleavage.results.run import Measured, Run
from pytest_cleavage.run.journal import Journal
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.plan import Plan, Selection, run_key
from pytest_cleavage.run.settings import Settings


@dataclass(frozen=True)
class Piece:
    """What a worker sends for one shard or, with no `run`, why the model can do none."""

    model: str
    measured: Measured
    run: str | None = None
    shard: int | None = None


def empty_run(spec: ModelSpec, selection: Selection) -> Run:
    return Run(
        selection.suite_name,
        spec.label,
        spec.name,
        selection.source,
        selection.table,
        selection.sample,
        selection.part,
        spec.assumed_variant,
        spec.built_in,
        spec.functional,
    )


def measure(loaded: LoadedModel, selection: Selection) -> Run:
    """A whole run, in this process."""
    run = empty_run(loaded.spec, selection)
    with progress_bar(None, run.title, len(run.table)) as bar:
        for shard, rows in enumerate(selection.shards):
            run.measured.absorb(loaded.measure(selection, shard))
            bar.update(len(rows))
    return run


@dataclass
class _Pending:
    run: Run
    selection: Selection
    journal: Journal
    waiting: set[int] = field(default_factory=set)


class Gathering:
    def __init__(self, plan: Plan, settings: Settings) -> None:
        """When resuming, this adds the saved shards to the plan."""
        self._plan, self._settings = plan, settings
        self._pending: dict[str, _Pending] = {}
        for selection in plan.selections:
            for spec in plan.models:
                run, key = empty_run(spec, selection), run_key(spec, selection)
                journal, shards = Journal(settings.rootdir, run), set(range(len(selection.shards)))
                self._pending[key] = _Pending(run, selection, journal, shards)
                if settings.resume:
                    plan.saved[key] = journal.saved()

    @property
    def runs(self) -> list[Run]:
        return [each.run for each in self._pending.values()]

    @property
    def rows(self) -> int:
        return sum(len(rows) for each in self._pending.values() for rows in each.selection.shards)

    def add(self, piece: Piece) -> int:
        """Returns how many rows are newly done."""
        measured = piece.measured
        if piece.run is None or piece.shard is None:
            for run in self.runs:
                if run.model == piece.model:
                    run.measured.absorb(measured)
            return 0
        pending = self._pending[piece.run]
        if piece.shard not in pending.waiting:
            return 0
        pending.waiting.remove(piece.shard)
        pending.run.measured.absorb(measured)
        if not measured.errors:  # A failure may have been the machine's: try it again.
            pending.journal.add(pending.selection.shard_key(piece.shard), measured)
        return len(measured.predictions) + len(measured.failures)

    def conclude(self) -> Results:
        """Judge each run, or store it as its baseline."""
        pending, settings = self._pending.values(), self._settings
        waiting = sum(len(each.waiting) for each in pending if not each.run.measured.error)
        total = sum(len(each.selection.shards) for each in pending)
        incomplete = f"{waiting} of {total} shards did not run" if waiting else None
        gate = Gate(self._plan.rules, settings.rootdir)
        if settings.update:
            judged = update(gate, self.runs, incomplete)
        else:
            judged = [(run, gate.judge(run, incomplete)) for run in self.runs]
        return Results(
            gate.rules, judged, incomplete, os.path.relpath(settings.rootdir, settings.root)
        )

    def forget_finished(self) -> None:
        """A session that got to its end leaves nothing to resume, whatever its verdict was.

        The next one follows a change to the model, and must not reuse this one's numbers.
        """
        pending = self._pending.values()
        if not any(each.waiting and not each.run.measured.error for each in pending):
            for each in pending:
                if not each.waiting:
                    each.journal.clear()
