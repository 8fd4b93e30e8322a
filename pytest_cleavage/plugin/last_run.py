"""When a gate run is attempted, the one before it is no longer the last, however this one ends."""

import argparse
from contextlib import suppress

import pytest

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.run import last

_DRY_RUNS = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "markers",
    "cacheshow",
    "help",
)


def is_dry_run(options: argparse.Namespace) -> bool:
    return any(getattr(options, name, None) for name in _DRY_RUNS)


def forget_last_run(config: pytest.Config, options: argparse.Namespace) -> None:
    if not is_dry_run(options):
        with suppress(CleavageError):  # A faulty pyproject.toml stops `accept` too.
            last.forget(project.find_root(config.rootpath, config.invocation_params.dir))
