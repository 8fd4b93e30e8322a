"""What the user asks of the gate: tolerances, limits, and what to compare with."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pytest_cleavage import suites
from pytest_cleavage.errors import CleavageError, nearest
from pytest_cleavage.suites.base import Suite

#: For each suite, a number for each `metric` or `metric:slice`.
Bounds = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Rules:
    tolerances: Bounds = field(default_factory=dict)
    limits: Bounds = field(default_factory=dict)
    #: The paths are relative to the rootdir where they lie under it, so that `merge` finds them.
    baselines: str | None = None
    against_model: str | None = None
    against_file: str | None = None


def add_bounds(
    bounds: Bounds, texts: Iterable[str], among: Sequence[Suite], tolerance: bool
) -> None:
    """Parse `[SUITE.]METRIC[:SLICE]=X`. With no suite named, the first with that metric is meant.

    One number never goes to two suites, since their units differ.
    """
    for text in texts:
        key, _, number = (part.strip() for part in text.partition("="))
        metric, colon, where = key.partition(":")
        suite_name, _, metric = metric.lower().replace("-", "_").rpartition(".")
        owners = {
            name: suite.name
            for suite in reversed([suites.get(suite_name)] if suite_name else among)
            for name in [*suite.metrics, *([*suite.tolerances, "drift"] if tolerance else [])]
            if not colon or name in suite.metrics
        }
        if metric not in owners:
            raise CleavageError(f"Unknown metric in {text!r}. {nearest(metric, owners)}")
        try:
            value = float(number.removesuffix("%"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or (tolerance and value < 0):
            kind = "a number of 0 or more" if tolerance else "a number"
            raise CleavageError(f"{text!r} must be METRIC=X, where X is {kind}.")
        bounds.setdefault(owners[metric], {})[metric + colon + where] = value
