"""The cleavage paper's data set and its Table 2."""

import functools
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.files import SHIPPED
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import download, units
from pytest_cleavage.data.dataset import Contents
from pytest_cleavage.suites.base import Published

REMOTE = download.Remote(
    "cleavage_energy_benchmark_DFT_uMLIPs.json",
    "https://zenodo.org/records/16970768/files/cleavage_energy_benchmark_DFT_uMLIPs.json?download=1",
    "bd9e73b677efa3be6053ca5f1b8c5c50bcec185572cd4fe399616437ec3337e0",
    "Cleavage energies by Mehdizadeh and Schindler. Please cite arXiv:2508.21663 and Schindler\n"
    "et al., Adv. Funct. Mater. 34, 2401764. The parent database's licence is reported to be\n"
    "CC BY-NC 4.0, which rules out commercial use: see https://zenodo.org/records/16970768.",
)
#: What the paper says of its set, and how far a right reading may be from each rounded figure.
FIGURES = {
    "slabs": (36_718, 0),
    "mape": (48.7, 0.1),
    "mae": (33.8, 0.1),
    "outliers": (2_816, 10),
}
MATERIALS = 3_699
#: Half of the last digit that the table prints for each metric.
_ROUNDING = {"rmse": 0.5, "r2": 0.0005, "outliers": 0}


@functools.cache
def table_2() -> Published:
    path = SHIPPED / "published.json"
    rows = json.loads(path.read_text(encoding="utf-8"))["models"]
    citation = "Mehdizadeh and Schindler, arXiv:2508.21663"
    # The file has two columns that name a material, and the paper does not say which it used.
    return Published("Table 2", citation, path, rows, _slack, unconfirmed={"termination_match"})


def read() -> Contents:
    """Read the published file, and hold it against the figures that the paper gives for it."""
    from pytest_cleavage.data.slabs import read_slabs  # Slow to import, and needed only once.

    path = download.fetch(REMOTE)
    # Its checksum was right, so an odd row is the authors' own, and part of Table 2.
    contents = read_slabs(path, units.EV, drop_hubbard=True, published=True)
    rows = contents.rows
    reference = np.array([row.reference for row in rows])
    error = abs(reference - reference.mean())
    found = {
        "slabs": len(rows),
        "mape": 100 * (error / reference).mean(),
        "mae": error.mean(),
        "outliers": (error > reference).sum(),
    }
    wrong = [
        f"{name} {found[name]:,.6g} instead of {figure:,}"
        for name, (figure, slack) in FIGURES.items()
        if abs(found[name] - figure) > slack
    ]
    if wrong:
        raise CleavageError(
            f"As read, {path} is not the set that the paper describes. Its size and mean-value "
            f"baseline give {', '.join(wrong)}. Please report this. To run on it all the same, "
            "without Table 2, give its path to --cleavage-data."
        )
    return contents


def _slack(metric: str, row: Mapping[str, Any], sample: Table | None) -> float:
    """How far a faithful run may be from the printed figure."""
    return _ROUNDING.get(metric, 0.05) + (0 if sample is None else _sampling(metric, row, sample))


def _sampling(metric: str, row: Mapping[str, Any], sample: Table) -> float:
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
