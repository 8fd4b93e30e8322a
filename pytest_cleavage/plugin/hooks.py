"""The entry point. It imports nothing heavy, and registers the rest only when a run asks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from pytest_cleavage.plugin import options

if TYPE_CHECKING:
    from pytest_cleavage.engine.evaluate import Evaluated
    from pytest_cleavage.plugin.worker import Model, Shard, Worker

WORKER = "cleavage-worker"


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cleavage: set on every test that uses a cleavage fixture.")
    sent = "cleavage" in getattr(config, "workerinput", {})
    if sent or (options.Settings(config).active and not config.getoption("help")):
        from pytest_cleavage.plugin.activate import activate

        activate(config)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """One worker a GPU. With none, xdist decides."""
    settings = options.Settings(config)
    if not settings.active:
        return None
    from pytest_cleavage.plugin import devices

    return devices.count_gpus(settings["device"] or "auto") or None


def _worker(request: pytest.FixtureRequest) -> Worker:
    worker = request.config.pluginmanager.get_plugin(WORKER)
    if worker is None:
        pytest.skip("needs --cleavage-model")
    return worker


@pytest.fixture
def cleavage_model(request: pytest.FixtureRequest) -> Model:
    """The model under test: its `name`, and `energies(structures)` in eV."""
    return _worker(request).model(request.node, request.param)


@pytest.fixture
def cleavage_shard(request: pytest.FixtureRequest) -> Shard:
    """Some whole materials: `ids`, `slabs`, `bulks`, and `references` in meV/Å²."""
    return _worker(request).shards[request.param]


@pytest.fixture
def cleavage_device(request: pytest.FixtureRequest) -> str:
    """This worker's device, such as `cpu` or `cuda:1`."""
    return _worker(request).device.name


@pytest.fixture
def cleavage_result(
    request: pytest.FixtureRequest, cleavage_model: Model, cleavage_shard: Shard
) -> Evaluated:
    """The model on the shard: `predictions` in meV/Å², `failures` and `seconds`, by slab id."""
    return _worker(request).result(request.node, cleavage_model, cleavage_shard)
