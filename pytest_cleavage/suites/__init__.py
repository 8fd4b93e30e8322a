"""One module a suite."""

import functools
import importlib
from collections.abc import Iterable

from pytest_cleavage.errors import CleavageError, nearest
from pytest_cleavage.suites.base import Suite

HUBBARD = ("adsorption", "approach", "adhesion")
NAMES = ("cleavage", *HUBBARD)
_CHOICES = {**{name: (name,) for name in NAMES}, "hubbard": HUBBARD, "all": NAMES}


@functools.cache
def get(name: str) -> Suite:
    if name not in NAMES:
        raise CleavageError(f"Unknown suite {name!r}. {nearest(name, NAMES)}")
    return importlib.import_module(f"{__name__}.{name}").SUITE


def expand(choices: Iterable[str]) -> list[Suite]:
    chosen: set[str] = set()
    for choice in choices:
        if choice.lower() not in _CHOICES:
            raise CleavageError(f"Unknown suite {choice!r}. {nearest(choice, _CHOICES)}")
        chosen.update(_CHOICES[choice.lower()])
    return [get(name) for name in NAMES if name in chosen]
