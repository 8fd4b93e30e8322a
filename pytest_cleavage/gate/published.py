"""The cleavage paper's Table 2, as the baseline of its models where none was measured."""

import functools
import json
import math
from typing import Any

from pytest_cleavage.data.dataset import Table
from pytest_cleavage.gate.baseline import SHIPPED

PATH = SHIPPED / "published.json"
MATERIALS = 3_699
#: Half of the last digit that the table prints for each metric.
_ROUNDING = {"rmse": 0.5, "r2": 0.0005, "outliers": 0}


@functools.cache
def rows() -> dict[str, dict[str, Any]]:
    """Each row, by the model's name in the registry."""
    return json.loads(PATH.read_text(encoding="utf-8"))["models"]


def slack(metric: str, row: dict[str, Any], sample: Table | None) -> float:
    """How far a faithful run may be from the printed figure."""
    return _ROUNDING.get(metric, 0.05) + (0 if sample is None else _sampling(metric, row, sample))


def _sampling(metric: str, row: dict[str, Any], sample: Table) -> float:
    """Half a 95% interval, taking each material as one observation.

    The spread comes from the published row. Taken from the run, it would let a model with wild
    errors widen its own tolerance.
    """
    spread = math.sqrt(row["rmse"] ** 2 - row["mae"] ** 2)
    match = row["termination_match"]
    deviation = {
        "mae": spread,
        "mape": spread * row["mape"] / row["mae"],
        "termination_match": math.sqrt(match * (100 - match)),
    }.get(metric, 0.0)
    materials = len(sample.groups)
    return 1.96 * deviation * math.sqrt(max(1 / materials - 1 / MATERIALS, 0))
