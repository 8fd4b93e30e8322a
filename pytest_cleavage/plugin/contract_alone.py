"""--cleavage-contract: a test for each model and check of the contract, in place of the gate."""

from collections.abc import Generator
from contextlib import closing

import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.plugin.last_run import is_dry_run
from pytest_cleavage.plugin.late_tests import report_test
from pytest_cleavage.plugin.options import OPTIONS, Options
from pytest_cleavage.plugin.read_settings import read_settings
from pytest_cleavage.run import contract_alone, devices
from pytest_cleavage.run.loaded_model import LoadedModel
from pytest_cleavage.run.planning import plan_without_data

_TAKEN = {"", "contract", "model", "only", "checkpoint", "device", "timeout", "python", "isolate"}


class ContractAlone:
    def __init__(self, config: pytest.Config) -> None:
        self._options, self._root = Options(config), config.rootpath
        for name in OPTIONS.keys() - _TAKEN:
            if self._options.given(name) is not None:
                raise CleavageError(
                    f"--cleavage-contract runs no gate, so it takes no --cleavage-{name}."
                )
        is_worker = hasattr(config, "workerinput")
        self._plan = None if is_worker else plan_without_data(read_settings(config))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        if self._options["only"]:
            session.config.args[:] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        done = yield
        if self._plan and not is_dry_run(session.config.option):
            for spec in self._plan.models:
                self._examine(session, spec)
        return done

    def _examine(self, session: pytest.Session, spec: ModelSpec) -> None:
        assert self._plan
        try:
            share = devices.share(self._plan.device, distributed=False)
            loaded = LoadedModel.in_child(spec, self._plan, *share)
            with closing(loaded.backend):
                verdict = contract_alone.judge(loaded, self._root)
        except CleavageError as error:
            report_test(session, f"contract[{spec.label}]", str(error))
            return
        for finding in verdict.findings:
            files = [line for line in verdict.details if f" {finding.what}: " in line]
            failure = "\n".join([finding.message, *files]) if finding.status == "failed" else None
            report_test(session, f"contract[{spec.label}-{finding.what}]", failure)
