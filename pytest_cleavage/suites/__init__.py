"""The suites: each folder here that defines `SUITE`, and those that other packages add."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable

from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.core.extensions import load_entry_points
from pytest_cleavage.suites.base import Suite

DEFAULT = "cleavage"


@functools.cache
def known() -> dict[str, Suite]:
    """Every suite by name, in the order in which they run."""
    folders = [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in folders}
    found = {name: module.SUITE for name, module in modules.items() if hasattr(module, "SUITE")}
    found |= load_entry_points("pytest_cleavage.suites", Suite, taken=found)
    for name, suite in found.items():
        if suite.name != name:
            raise CleavageError(f"The suite {suite.name!r} has an entry point named {name!r}.")
    return dict(sorted(found.items(), key=lambda item: (item[1].order, item[0])))


def get(name: str) -> Suite:
    if name not in known():
        raise CleavageError(f"Unknown suite {name!r}. {nearest(name, known())}")
    return known()[name]


def expand(choices: Iterable[str]) -> list[Suite]:
    """The suites that these names, groups or `all` stand for."""
    names = {
        suite: {suite.name, *suite.groups, *(["all"] if suite.in_all else [])}
        for suite in known().values()
    }
    valid = sorted(set().union(*names.values()))
    chosen = {choice.lower() for choice in choices}
    for choice in sorted(chosen - set(valid)):
        raise CleavageError(f"Unknown suite {choice!r}. {nearest(choice, valid)}")
    return [suite for suite, own in names.items() if own & chosen]
