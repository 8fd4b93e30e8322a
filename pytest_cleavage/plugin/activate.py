"""Register the objects that a gate run needs in this process."""

import pytest

from pytest_cleavage.errors import CleavageError
from pytest_cleavage.plugin import planning
from pytest_cleavage.plugin.collection import Collection
from pytest_cleavage.plugin.controller import Controller
from pytest_cleavage.plugin.hooks import WORKER
from pytest_cleavage.plugin.options import Settings
from pytest_cleavage.plugin.plan import Plan
from pytest_cleavage.plugin.worker import Worker


def activate(config: pytest.Config) -> None:
    register = config.pluginmanager.register
    try:
        if workerinput := getattr(config, "workerinput", None):
            plan = Plan.from_json(workerinput["cleavage"])
        else:
            settings = Settings(config)
            rules = planning.make_rules(settings, config.rootpath)
            plan = planning.make_plan(settings, config, rules)
            register(Controller(config, plan, rules), "cleavage-controller")
        worker = Worker(plan, distributed=bool(workerinput))
    except CleavageError as error:
        raise pytest.UsageError(str(error)) from None
    register(worker, WORKER)
    register(Collection(plan, worker.shards), "cleavage-collection")
