"""In each process that runs tests: the one live model, and sending its values with the reports."""

import functools
import sys
from collections.abc import Generator
from contextlib import nullcontext
from typing import NoReturn

import msgspec
import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.plugin.fixtures import Model, Shard
from pytest_cleavage.results.run import Measured
from pytest_cleavage.run import devices
from pytest_cleavage.run.gathering import Piece
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.plan import Plan, run_key

#: The node id of the built-in module, and the report attribute that carries a shard's values.
BUILT_IN = "cleavage"
PIECE = "cleavage_piece"
_UNSENT = pytest.StashKey[str]()


def is_built_in(nodeid: str) -> bool:
    return nodeid.startswith(f"{BUILT_IN}::")


def _show(config: pytest.Config, line: str) -> None:
    """At once, past pytest's capture. A worker shares the controller's standard error."""
    capture = config.pluginmanager.get_plugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        print(f"\ncleavage: {line}", file=sys.stderr, flush=True)


class Worker:
    def __init__(self, plan: Plan, distributed: bool) -> None:
        self._plan, self._distributed = plan, distributed
        self.model_count = len(plan.models)
        self.shards = [
            Shard(each, number) for each in plan.selections for number in range(len(each.shards))
        ]
        self._live: Model | None = None
        self._unusable: dict[str, str] = {}
        self._latest: Piece | None = None

    @functools.cached_property
    def _share(self) -> tuple[devices.Device, int]:
        return devices.share(self._plan.device, self._distributed)

    @property
    def device(self) -> devices.Device:
        return self._share[0]

    def model(self, item: pytest.Item, index: int) -> Model:
        spec = self._plan.models[index]
        if spec.label in self._unusable:
            self._give_up(item, spec, self._unusable[spec.label])
        if self._live is None or self._live.name != spec.label:
            living, self._live = self._live.loaded if self._live else None, None
            try:
                show = functools.partial(_show, item.config)
                loaded = LoadedModel.in_child(spec, self._plan, *self._share, living, show)
            except CleavageError as error:
                if living:
                    living.backend.close()
                self._give_up(item, spec, str(error))
            self._live = Model(loaded, self._plan.selections[0])
        return self._live

    def result(self, item: pytest.Item, model: Model, shard: Shard) -> Measured:
        run, piece = run_key(model.loaded.spec, shard.selection), self._latest
        # Tests of one shard come together.
        if piece is None or (piece.run, piece.shard) != (run, shard.number):
            try:
                measured = model.loaded.measure(shard.selection, shard.number)
            except CleavageError as error:
                self._give_up(item, model.loaded.spec, str(error))
            piece = self._latest = Piece(model.name, measured, run, shard.number)
        sent = item.stash[_UNSENT] = msgspec.json.encode(piece).decode()
        return msgspec.json.decode(sent, type=Piece).measured  # A copy, which a test cannot spoil.

    def stop_model(self) -> None:
        if self._live:
            self._live.loaded.backend.close()
            self._live = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A report reaches the controller even if this worker crashes later.
        if _UNSENT in item.stash:
            setattr(report, PIECE, item.stash[_UNSENT])
            del item.stash[_UNSENT]
        return report

    def pytest_sessionfinish(self) -> None:
        self.stop_model()

    def _give_up(self, item: pytest.Item, spec: ModelSpec, reason: str) -> NoReturn:
        """The gate gives the reason once, rather than each shard."""
        self._unusable[spec.label] = reason
        item.stash[_UNSENT] = msgspec.json.encode(
            Piece(spec.label, Measured(error=reason))
        ).decode()
        if is_built_in(item.nodeid):
            pytest.skip(f"{spec.label} cannot run: see its gate")
        raise pytest.fail.Exception(reason, pytrace=False) from None
