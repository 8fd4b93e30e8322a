"""The metrics of the cleavage paper's Table 2, for a set or for a resampling of its materials."""

import functools

import numpy as np

from pytest_cleavage.data.dataset import Table
from pytest_cleavage.suites import stability
from pytest_cleavage.suites.base import Intervals, Metrics

RESAMPLES = 1000


def ape(table: Table, values: np.ndarray) -> np.ndarray:
    return 100 * abs((values - table["reference"]) / table["reference"])


class Errors:
    """Sums by material, so that a resampling is a weighted sum of them."""

    def __init__(self, table: Table, values: np.ndarray, outcomes: np.ndarray | None = None):
        error, percent = values - table["reference"], ape(table, values)
        centred = table["reference"] - table["reference"].mean()
        by_row = [np.ones(len(table)), percent, abs(error), error**2, percent > 100]
        if outcomes is None:
            outcomes = stability.outcomes(table, values)
        self._sums = np.vstack(
            [
                np.add.reduceat([*by_row, centred, centred**2], table.starts, axis=1),
                [outcomes == kind for kind in stability.KINDS],
            ]
        )
        order = np.argsort(percent)
        self._sorted, self._materials = percent[order], table.group_numbers[order]

    def metrics(self, weights: np.ndarray | None = None) -> Metrics:
        """`weights` says how often each material counts."""
        if weights is None:
            weights = np.ones(self._sums.shape[1])
        sums = (self._sums * weights).sum(axis=1).tolist()
        count, percent, absolute, squared, outliers, first, second, *kinds = sums
        ranks = np.cumsum(weights[self._materials])
        middle = np.searchsorted(ranks, [(count + 1) // 2, count // 2 + 1])
        spread = second - first**2 / count
        ranked = sum(kinds)
        return {
            "mape": percent / count,
            "median_ape": float(self._sorted[middle].sum()) / 2,
            "mae": absolute / count,
            "rmse": (squared / count) ** 0.5,
            "r2": 1 - squared / spread if spread > 1e-9 else None,
            "outliers": round(outliers),
            **{
                name: 100 * materials / ranked if ranked else None
                for name, materials in zip(stability.KINDS.values(), kinds, strict=True)
            },
        }


@functools.lru_cache(maxsize=8)
def mean_baseline(table: Table) -> Metrics:
    """The metrics of predicting the mean reference for every slab, which ranks nothing."""
    metrics = Errors(table, np.full(len(table), table["reference"].mean())).metrics()
    return metrics | dict.fromkeys(stability.KINDS.values())


def bootstrap(table: Table, new: np.ndarray, old: np.ndarray | None) -> tuple[Intervals, Intervals]:
    """Resample materials, not slabs: a material's slabs err together."""
    materials = len(table.starts)
    if materials < 2:
        return {}, {}
    sides = [Errors(table, values) for values in (new, old) if values is not None]
    random = np.random.RandomState(0)  # Its stream is fixed across NumPy's versions.
    draws = []
    for _ in range(RESAMPLES):
        weights = np.bincount(random.randint(materials, size=materials), minlength=materials)
        draws.append([list(side.metrics(weights).values()) for side in sides])
    by_side = np.array(draws, dtype=float).transpose(1, 2, 0)

    def intervals(by_metric: np.ndarray) -> Intervals:
        return {
            name: np.nanpercentile(samples, [2.5, 97.5]).round(4).tolist()
            for name, samples in zip(sides[0].metrics(), by_metric, strict=True)
            if not np.isnan(samples).all()
        }

    return intervals(by_side[0]), {} if old is None else intervals(by_side[0] - by_side[1])
