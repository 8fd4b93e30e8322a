"""Register the objects that a gate run needs in this process."""

from dataclasses import replace
from tempfile import TemporaryDirectory

import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.plugin.collection import Collection
from pytest_cleavage.plugin.contract_alone import ContractAlone
from pytest_cleavage.plugin.controller import Controller
from pytest_cleavage.plugin.hooks import WORKER
from pytest_cleavage.plugin.last_run import forget_last_run
from pytest_cleavage.plugin.read_settings import read_settings
from pytest_cleavage.plugin.selection import Selected
from pytest_cleavage.plugin.worker import Worker
from pytest_cleavage.run import known_bounds
from pytest_cleavage.run.plan import Plan
from pytest_cleavage.run.planning import make_plan


def activate(config: pytest.Config, parser: pytest.Parser) -> None:
    register = config.pluginmanager.register
    selected = Selected.of(config, parser)
    try:
        if config.getoption("cleavage_contract"):
            register(ContractAlone(config), "cleavage-contract")
            return
        if workerinput := getattr(config, "workerinput", None):
            plan = Plan.from_json(workerinput["cleavage"])
        else:
            if not selected.leaves_out_gate:
                forget_last_run(config, config.option)
            settings = read_settings(config)
            plan = make_plan(settings)
            if config.getoption("cleavage_bounds"):
                print(*known_bounds.lines(plan, settings.rootdir), sep="\n")
                pytest.exit("the bounds were printed, and nothing was run", returncode=0)
            if config.getoption("tx", None):
                config.add_cleanup((folder := TemporaryDirectory(prefix="cleavage-")).cleanup)
                plan = replace(plan, shared_folder=folder.name)
            register(Controller(config, settings, plan, selected), "cleavage-controller")
        worker = Worker(plan, distributed=bool(workerinput))
    except CleavageError as error:
        raise pytest.UsageError(str(error)) from None
    register(worker, WORKER)
    register(Collection(config, plan, worker.shards, selected), "cleavage-collection")
