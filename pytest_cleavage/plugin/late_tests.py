"""Tests that are decided after the last collected one: they count like any other."""

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Literal, cast

import pytest

from pytest_cleavage.plugin.worker import BUILT_IN


class _Failure:
    """In CI, pytest's short summary repeats all of a plain string, but of this the first line."""

    def __init__(self, text: str) -> None:
        self._text, self.reprcrash = text, SimpleNamespace(message=text.partition("\n")[0])

    def __str__(self) -> str:
        return self._text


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
            report.outcome, report.longrepr = "failed", cast(Any, _Failure(failure))
        elif when == "call" and skip:
            report.outcome, report.longrepr = "skipped", (BUILT_IN, 0, skip)
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
