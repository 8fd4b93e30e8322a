"""Add the built-in test to the session, and parametrize tests over model × shard."""

import functools
import importlib
from collections.abc import Generator, Iterable, Sequence
from types import ModuleType

import pytest

from pytest_cleavage.plugin.fixtures import Shard
from pytest_cleavage.plugin.options import Options
from pytest_cleavage.plugin.selection import Selected
from pytest_cleavage.plugin.worker import BUILT_IN, is_built_in
from pytest_cleavage.run.plan import Plan

_FIXTURES = {"cleavage_model", "cleavage_shard", "cleavage_device"}


class BuiltInModule(pytest.Module):
    """It stands under the rootdir, as a conftest may expect, wherever the package is installed."""

    def _getobj(self) -> ModuleType:
        return importlib.import_module("pytest_cleavage.plugin.built_in")

    @functools.cached_property
    def tests(self) -> list[pytest.Item | pytest.Collector]:
        return list(super().collect())

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        return self.tests


class Collection:
    def __init__(
        self, config: pytest.Config, plan: Plan, shards: Sequence[Shard], selected: Selected
    ) -> None:
        self._plan, self._shards, self._selected = plan, shards, selected
        self._only = bool(Options(config)["only"])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        if self._only:
            session.config.args[:] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            path = collector.config.rootpath / BUILT_IN
            report.result.append(BuiltInModule.from_parent(collector, path=path, nodeid=BUILT_IN))
        elif isinstance(collector, BuiltInModule) and report.passed:
            report.result = list(collector.tests)  # --lf drops those that passed last time.
        return report

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "cleavage_model" in metafunc.fixturenames:
            labels = [model.label for model in self._plan.models]
            metafunc.parametrize("cleavage_model", range(len(labels)), indirect=True, ids=labels)
        if "cleavage_shard" in metafunc.fixturenames:
            # Users' tests expect slabs and bulks, which not every suite has.
            built_in = is_built_in(metafunc.definition.nodeid)
            shards = {
                index: shard.name
                for index, shard in enumerate(self._shards)
                if built_in or shard.selection.suite.has_slabs
            }
            metafunc.parametrize("cleavage_shard", list(shards), indirect=True, ids=shards.values())

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if _FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker("cleavage")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        kept = [] if self._selected.typed else [item for item in items if is_built_in(item.nodeid)]
        if kept:  # Out of reach of whatever else deselects tests.
            items[:] = [item for item in items if not is_built_in(item.nodeid)]
        yield
        items += kept
        # A worker keeps one model alive, so each model's tests go together, after any shuffle.
        items.sort(key=_model_and_shard)
        for item in items:
            if is_built_in(item.nodeid):  # These are benchmarks, with no fixture.
                item.own_markers[:] = [
                    mark
                    for mark in item.own_markers
                    if "--benchmark-only" not in mark.kwargs.get("reason", "")
                ]


def _model_and_shard(item: pytest.Item) -> tuple[int, int]:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if "cleavage_model" not in parameters:
        return -1, -1
    return parameters["cleavage_model"], parameters.get("cleavage_shard", -1)
