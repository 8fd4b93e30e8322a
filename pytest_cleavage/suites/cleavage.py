"""Cleavage energies of unrelaxed slabs, after Mehdizadeh and Schindler (arXiv:2508.21663)."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pytest_cleavage.data import download, inputs, records
from pytest_cleavage.data.dataset import Dataset, Source, Table
from pytest_cleavage.data.store import Contents, convert_once
from pytest_cleavage.errors import CleavageError, some
from pytest_cleavage.suites import stability
from pytest_cleavage.suites.accuracy import Errors, bootstrap
from pytest_cleavage.suites.base import Intervals, Metric, Metrics, Suite
from pytest_cleavage.suites.breakdowns import breakdowns, mape_by

CORE = Path(inputs.__file__).with_name("core.extxyz")
#: An element with fewer slabs has too noisy a MAPE to gate.
FEWEST_SLABS_OF_ELEMENT = 100
#: What the paper says of its set, and how far a right reading may be from each rounded figure.
PAPER_FIGURES = {
    "slabs": (36_718, 0),
    "mape": (48.7, 0.1),
    "mae": (33.8, 0.1),
    "outliers": (2_816, 10),
}


class Cleavage(Suite):
    name = "cleavage"
    default_data = "core"
    noun = "slab"
    unit = "meV/Å²"
    metrics = {
        "mape": Metric("MAPE", "%"),
        "median_ape": Metric("median APE", "%"),
        "mae": Metric("MAE", unit),
        "rmse": Metric("RMSE", unit),
        "r2": Metric("R²", better="higher", digits=3),
        "outliers": Metric("APE>100%", digits=0),
        "termination_match": Metric("term. match", "%", "higher", 1),
        "miller_match": Metric("Miller only", "%", digits=1),
        "no_match": Metric("no match", "%", digits=1),
    }
    tolerances = {"mape": 0.25, "mae": 0.5, "termination_match": 0.5, "element_mape": 2.0}

    def open(self, source: Source) -> Dataset:
        if source.location == "paper":
            return convert_once("paper", download.PAPER.sha256, _read_paper)
        path = CORE if source.location == "core" else Path(source.location)
        key = [inputs.fingerprint(path, records.kinds(path)), source.unit, source.drop_hubbard]
        return convert_once(
            inputs.stem(path), key, lambda: _read(path, source.unit, source.drop_hubbard)
        )

    def place(self, table: Table) -> str:
        return table.name

    def score(self, table: Table, values: np.ndarray) -> Metrics:
        return Errors(table, values).metrics()

    def gated_score(self, table: Table, old: np.ndarray, new: np.ndarray) -> Metrics:
        return Errors(table, new, stability.steadied_outcomes(table, old, new)).metrics()

    def least_tolerance(self, metric: str, table: Table) -> float:
        ranked = sum(len(group) > 1 for group in table.groups)
        return 100 / ranked if metric == "termination_match" and ranked else 0.0

    def regressions(
        self, table: Table, old: np.ndarray, new: np.ndarray, tolerances: Mapping[str, float]
    ) -> list[str]:
        tolerance = tolerances["element_mape"]
        worse = [
            text
            for growth, slabs, text in _element_moves(table, old, new)
            if slabs >= FEWEST_SLABS_OF_ELEMENT and growth > tolerance + 1e-9
        ]
        return [f"element_mape rose by over {tolerance:g} points: {some(worse)}"] if worse else []

    def details(self, table: Table, old: np.ndarray, new: np.ndarray) -> list[str]:
        moves = [text for growth, _, text in _element_moves(table, old, new) if abs(growth) > 0.005]
        flipped = [table["group"][row] for _, row, _ in stability.flips(table, old, new)]
        lines = [f"elements whose MAPE moved most: {', '.join(moves[:5])}"] if moves else []
        return lines + ([f"most stable surface changed: {some(flipped)}"] if flipped else [])

    def slices(self, table: Table) -> Mapping[str, np.ndarray]:
        return {name: mask for masks in breakdowns(table).values() for name, mask in masks.items()}

    def intervals(
        self, table: Table, new: np.ndarray, old: np.ndarray | None
    ) -> tuple[Intervals, Intervals]:
        return bootstrap(table, new, old)


def _element_moves(table: Table, old: np.ndarray, new: np.ndarray) -> list[tuple[float, int, str]]:
    before, after = mape_by("element", table, old), mape_by("element", table, new)
    moves = [
        (mape - before[symbol].mape, slabs, f"{symbol} {before[symbol].mape:.1f} → {mape:.1f}%")
        for symbol, (slabs, mape) in after.items()
    ]
    return sorted(moves, key=lambda move: -abs(move[0]))


def _read(path: Path, unit: str | None, drop_hubbard: bool) -> Contents:
    from pytest_cleavage.data.slabs import read_slabs  # Slow to import, and needed only once.

    return read_slabs(path, unit, drop_hubbard)


def _read_paper() -> Contents:
    """Read the published file, and hold it against the figures that the paper gives for it."""
    path = download.fetch(download.PAPER)
    rows = _read(path, None, drop_hubbard=True).rows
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
        for name, (figure, slack) in PAPER_FIGURES.items()
        if abs(found[name] - figure) > slack
    ]
    if wrong:
        raise CleavageError(
            f"As read, {path} is not the set that the paper describes. Its size and mean-value "
            f"baseline give {', '.join(wrong)}. Please report this. To run on it all the same, "
            "without Table 2, give its path to --cleavage-data."
        )
    return Contents(rows, published=True)


SUITE = Cleavage()
