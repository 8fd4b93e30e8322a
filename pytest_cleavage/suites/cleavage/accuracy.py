"""The metrics of the cleavage paper's Table 2, for a set or for resamplings of its materials."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.cleavage import stability
from pytest_cleavage.suites.metric import Metric

UNIT = "meV/Å²"
RESAMPLES = 1000
#: The resamplings are worked through in blocks of about this many numbers.
_BLOCK = 2_000_000


def quantity(table: Table) -> str:
    """What a row's value is."""
    return "surface energy" if "reference_gain" in table.columns else "cleavage energy"


def ape(table: Table, values: np.ndarray) -> np.ndarray:
    return 100 * abs((values - table["reference"]) / table["reference"])


class Errors:
    """Statistics of a model's errors.

    `counts` says how often each material counts. Given a row of counts for each resampling, every
    statistic is an array over them, so a metric written with these gets its interval too.
    """

    def __init__(
        self, table: Table, values: np.ndarray, outcomes: np.ndarray | None = None
    ) -> None:
        self.table = table
        self.counts = np.ones(len(table.starts), int)
        self.reference = table["reference"]
        self.values = values
        self.signed = values - self.reference
        self.percent = ape(table, values)
        self._outcomes = stability.outcomes(table, values) if outcomes is None else outcomes

    def total(self, by_slab: np.ndarray) -> np.ndarray:
        by_material = np.add.reduceat(by_slab + 0, self.table.starts)
        return np.einsum("...m,m", self.counts, by_material)  # No BLAS: its threads cost more.

    def mean(self, by_slab: np.ndarray) -> np.ndarray:
        return self.total(by_slab) / self.total(np.ones(len(by_slab), int))

    @functools.cached_property
    def _by_percent(self) -> np.ndarray:
        return np.argsort(self.percent)

    def median_percent(self) -> np.ndarray:
        ranks = np.cumsum(self.counts[..., self.table.group_numbers[self._by_percent]], axis=-1)
        count = ranks[..., -1:]
        middle = [(ranks < rank).sum(axis=-1) for rank in ((count + 1) // 2, count // 2 + 1)]
        return self.percent[self._by_percent[middle]].mean(axis=0)

    def explained(self) -> np.ndarray:
        centred = self.reference - self.reference.mean()
        spread = self.mean(centred**2) - self.mean(centred) ** 2
        return 1 - self.mean(self.signed**2) / np.where(spread > 1e-12, spread, np.nan)

    def slope(self) -> np.ndarray:
        """Of the least-squares line through the origin."""
        return self.total(self.values * self.reference) / self.total(self.reference**2)

    def scaled_percent(self) -> np.ndarray:
        """The MAPE once the slope is taken out."""
        slope, weights = self.slope()[..., None], self.counts[..., self.table.group_numbers]
        percent = ape(self.table, self.values / np.where(slope, slope, np.nan))
        return (weights * percent).sum(axis=-1) / weights.sum(axis=-1)

    def share(self, outcome: int) -> np.ndarray:
        """The percentage of the ranked materials that have this outcome."""
        ranked = self.counts @ (self._outcomes != stability.UNRANKED)
        return 100 * (self.counts @ (self._outcomes == outcome)) / np.where(ranked, ranked, np.nan)


METRICS = {
    "mape": Metric("MAPE", lambda e: e.mean(e.percent), "%", tolerance=0.25, relative=True),
    "median_ape": Metric("median APE", Errors.median_percent, "%"),
    "mae": Metric("MAE", lambda e: e.mean(abs(e.signed)), UNIT, tolerance=0.5, relative=True),
    "rmse": Metric("RMSE", lambda e: e.mean(e.signed**2) ** 0.5, UNIT),
    "r2": Metric("R²", Errors.explained, better="higher", digits=3),
    "bias": Metric("bias", lambda e: e.mean(e.signed), UNIT, better="nearer zero", main=False),
    "slope": Metric("slope", Errors.slope, better="nearer one", digits=3, main=False),
    "scaled_mape": Metric("scaled MAPE", Errors.scaled_percent, "%", main=False),
    "outliers": Metric("APE>100%", lambda e: e.total(e.percent > 100), digits=0),
    "termination_match": Metric(
        "termination match",
        lambda e: e.share(stability.TERMINATION),
        "%",
        better="higher",
        digits=1,
        tolerance=0.5,
        relative=True,
    ),
    "miller_match": Metric(
        "Miller only",
        lambda e: e.share(stability.PLANE),
        "%",
        better="higher",
        digits=1,
        including="termination_match",
    ),
    "no_match": Metric("no match", lambda e: e.share(stability.NEITHER), "%", digits=1),
}


GLOSSARY = {
    "APE": "A slab's absolute percentage error: 100 × |model − reference| / |reference|.",
    "MAPE": "The mean APE over the slabs.",
    "MAE, RMSE": "The mean absolute error, and the root mean square error.",
    "bias": "The mean of model − reference. Below zero, the model is too low.",
    "slope": "The one factor that best takes the references to the model's values.",
    "scaled MAPE": "The MAPE with that factor taken out. A model that is only less soft keeps it.",
    "termination match": "The model's lowest surface of a material is the reference's lowest.",
    "Miller only": "It is the same plane as the reference's lowest, but another cut.",
    "no match": "It is another plane.",
    "material/h,k,l/0": "A slab's name: its material, its plane, and which cut of that plane.",
}


def systematic(table: Table, values: np.ndarray) -> Iterator[str]:
    """A line for a model that errs to one side on nearly every slab."""
    errors = Errors(table, values)
    below, slope = float((errors.signed < 0).mean()), float(errors.slope())
    if len(table) >= 5 and abs(below - 0.5) >= 0.4 and abs(slope - 1) >= 0.1:
        side = (
            f"{max(below, 1 - below):.0%} of the slabs are too {'low' if below > 0.5 else 'high'}"
        )
        bias = f"{errors.signed.mean():+.1f} {UNIT}"
        yield (
            f"the error is systematic: {side}, with a bias of {bias} and a slope of {slope:.2f} "
            f"against the {table.reference_name} values"
        )


def resample(table: Table, errors: Errors, metrics: Mapping[str, Metric]) -> dict[str, np.ndarray]:
    """Resample materials, not slabs: a material's slabs err together."""
    materials = len(table.starts)
    if materials < 2:
        return {}
    found = []
    random = np.random.RandomState(0)  # Its stream is fixed across NumPy's versions.
    step = max(_BLOCK // len(table), 1)
    for start in range(0, RESAMPLES, step):
        draws = random.randint(materials, size=(min(step, RESAMPLES - start), materials))
        errors.counts = np.array([np.bincount(draw, minlength=materials) for draw in draws])
        found.append([metric.compute(errors) for metric in metrics.values()])
    return dict(zip(metrics, np.concatenate(found, axis=1), strict=True))
