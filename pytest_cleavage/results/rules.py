"""What the user asks of the gate: tolerances, limits, and what to compare with."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pytest_cleavage import suites
from pytest_cleavage.contract.outcome import LIMITS
from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.results import force_error
from pytest_cleavage.suites.base import Suite

#: For each suite, or `suite/data` for one of its sets, a number for each `name` or `name:slice`.
Bounds = dict[str, dict[str, float]]
Kind = Literal["tolerance", "limit"]

#: The gate's own checks, which take a tolerance in any suite.
CHECKS = ("drift", "energy_drift", "force_drift", "stress_drift", "repeat", "probe", *LIMITS)
#: Training sets lack these, so two sound models need not agree on them.
IGNORED_ELEMENTS = ("Po", "At", "Rn", "Fr", "Ra")


@dataclass(frozen=True)
class Rules:
    tolerances: Bounds = field(default_factory=dict)
    limits: Bounds = field(default_factory=dict)
    #: The paths are relative to the rootdir where they lie under it, so that `merge` finds them.
    baselines: str | None = None
    against_model: str | None = None
    against_file: str | None = None
    #: Rank the runs, and judge none.
    rank: bool = False
    #: With new weights, no bound is put on a structure that holds one of these.
    ignored_elements: Sequence[str] = IGNORED_ELEMENTS


def bounds_for(bounds: Bounds, suite: str, data: str) -> dict[str, float]:
    return bounds.get(suite, {}) | bounds.get(f"{suite}/{data}", {})


class Rule(NamedTuple):
    text: str
    suite: Suite
    #: The one data set that it is for, if it names one.
    data: str | None
    key: str
    value: float


def as_bounds(rules: Iterable[Rule]) -> Bounds:
    """Of two rules with one key, the later holds."""
    bounds: Bounds = {}
    for rule in rules:
        owner = f"{rule.suite.name}/{rule.data}" if rule.data else rule.suite.name
        bounds.setdefault(owner, {})[rule.key] = rule.value
    return bounds


def parse(text: str, kind: Kind, among: Sequence[Suite], sets: Mapping[str, Suite]) -> Rule:
    """Parse `[SUITE.|DATA.]NAME[:SLICE]=X`. With no prefix, the first suite with NAME is meant.

    One number never goes to two suites, since their units differ.
    """
    key, _, number = (part.strip() for part in text.partition("="))
    name, colon, where = key.partition(":")
    prefix, _, name = name.rpartition(".")
    name, data = name.lower().replace("-", "_"), None
    if prefix in sets and prefix not in suites.known():
        among, data = [sets[prefix]], prefix
    elif prefix:
        among = [suites.get(prefix.lower())]
    else:
        among = [*among, *suites.known().values()]
    owners = {n: suite for suite in reversed(among) for n in _names(suite, kind, bool(colon))}
    if name not in owners:
        raise CleavageError(f"Unknown metric in {text!r}. {nearest(name, owners)}")
    try:
        value = float(number.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (kind == "tolerance" and value < 0):
        wanted = "a number of 0 or more" if kind == "tolerance" else "a number"
        raise CleavageError(f"{text!r} must be METRIC=X, where X is {wanted}.")
    return Rule(text, owners[name], data, name + colon + where, value)


def _names(suite: Suite, kind: Kind, on_slice: bool) -> list[str]:
    if on_slice:
        return list(suite.metrics)
    checks = [*suite.checks, *CHECKS] if kind == "tolerance" else []
    return [*suite.metrics, force_error.NAME, *checks]
