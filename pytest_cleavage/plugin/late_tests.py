"""Tests that are decided after the last collected one: they count like any other."""

import time
from collections.abc import Mapping
from typing import Literal

import pytest

from pytest_cleavage.plugin.worker import BUILT_IN


def report_test(
    session: pytest.Session,
    name: str,
    failure: str | None,
    properties: Mapping[str, object] | None = None,
    skip: str | None = None,
) -> None:
    hook, nodeid, location = session.config.hook, f"{BUILT_IN}::{name}", (BUILT_IN, None, name)
    session.testscollected += 1
    hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
    phases: tuple[Literal["setup", "call", "teardown"], ...] = ("setup", "call", "teardown")
    for when in phases:
        now = time.time()
        report = pytest.TestReport(
            nodeid,
            location,
            keywords={},
            outcome="passed",
            longrepr=None,
            when=when,
            start=now,
            stop=now,
            user_properties=list((properties or {}).items()),
        )
        if when == "call" and failure:
            report.outcome, report.longrepr = "failed", failure
        elif when == "call" and skip:
            report.outcome, report.longrepr = "skipped", (BUILT_IN, 0, skip)
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
