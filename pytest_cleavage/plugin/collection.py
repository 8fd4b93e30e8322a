"""Add the built-in test to the session, and parametrize tests over model × shard."""

from collections.abc import Generator, Sequence
from pathlib import Path

import pytest

from pytest_cleavage.plugin.plan import Plan
from pytest_cleavage.plugin.worker import BUILT_IN, Shard

_FIXTURES = {"cleavage_model", "cleavage_shard", "cleavage_device"}


class Collection:
    def __init__(self, plan: Plan, shards: Sequence[Shard]) -> None:
        self._plan, self._shards = plan, shards

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        if self._plan.only:
            session.config.args[:] = []

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            # A fixed node id keeps the install path out of test ids.
            path = Path(__file__).with_name("built_in.py")
            report.result.append(pytest.Module.from_parent(collector, path=path, nodeid=BUILT_IN))
        return report

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "cleavage_model" in metafunc.fixturenames:
            labels = [model.label for model in self._plan.models]
            metafunc.parametrize("cleavage_model", range(len(labels)), indirect=True, ids=labels)
        if "cleavage_shard" in metafunc.fixturenames:
            # Users' tests expect slabs and bulks, which only the cleavage suite has.
            built_in = metafunc.definition.nodeid.startswith(f"{BUILT_IN}::")
            shards = {
                index: shard.name
                for index, shard in enumerate(self._shards)
                if built_in or shard.selection.suite == "cleavage"
            }
            metafunc.parametrize("cleavage_shard", list(shards), indirect=True, ids=shards.values())

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if _FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker("cleavage")

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        # A worker keeps one model alive, so each model's tests go together, after any shuffle.
        items.sort(key=_model_and_shard)
        for item in items:
            if item.nodeid.startswith(f"{BUILT_IN}::"):  # These are benchmarks, with no fixture.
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
