"""The metrics that relaxing adds to those of the cleavage suite."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.blame import Harm
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.cleavage import accuracy
from pytest_cleavage.suites.metric import Metric
from pytest_cleavage.suites.relaxed import troubles, wulff


class RelaxedErrors(accuracy.Errors):
    """The table has the columns of one model's relaxations."""

    def gain(self) -> np.ndarray:
        return self._mean_where(gain_errors(self.table), self.table["has_gain"])

    def distance(self) -> np.ndarray:
        return self.mean(self.table["distance"])

    def troubled(self) -> np.ndarray:
        return self.total(self.table["trouble"] != "")

    def wulff(self) -> np.ndarray:
        return self._mean_where(np.nan_to_num(self._shapes), np.isfinite(self._shapes))

    @functools.cached_property
    def _shapes(self) -> np.ndarray:
        return wulff.mismatches(self.table, self.values)

    def _mean_where(self, by_slab: np.ndarray, known: np.ndarray) -> np.ndarray:
        count = self.total(known)
        return self.total(by_slab * known) / np.where(count, count, np.nan)


def gain_errors(table: Table) -> np.ndarray:
    return abs(table["gain"] - table["reference_gain"]) * table["has_gain"]


_gated = functools.partial(Metric, relative=True)
OWN = {
    "gain_mae": _gated("gain MAE", RelaxedErrors.gain, accuracy.UNIT, tolerance=0.25),
    "distance": _gated("distance", RelaxedErrors.distance, "Å", digits=3, tolerance=0.005),
    "wulff": _gated("Wulff mismatch", RelaxedErrors.wulff, "%", digits=1, tolerance=2.0),
    "troubled": Metric("in trouble", RelaxedErrors.troubled, digits=0),
}
METRICS = {
    name: replace(metric, main=name in ("mape", "mae", "termination_match"))
    for name, metric in accuracy.METRICS.items()
} | OWN
GLOSSARY = {
    "gain": "By how much relaxing lowers a slab's energy, for each Å² of its surface.",
    "distance": "The root mean square distance of the relaxed atoms from the reference's.",
    "Wulff mismatch": "The share of a crystal's equilibrium surface that is on other planes than "
    "in the reference's shape.",
    "in trouble": "Slabs that did not converge, lost an atom or collapsed. They count as cleaved.",
}


def harm(change: Change, failures: Sequence[Finding]) -> Harm | None:
    """Each row's part, if it is this suite's own checks that failed."""
    names = {each.what.partition(":")[0] for each in failures}
    table, before = change.table, change.old_tables
    if troubles.CHECK in names:
        return Harm(troubles.are_new(change) + 0.0, "the new trouble", worsened=False)
    if names & accuracy.METRICS.keys():
        return None
    if "gain_mae" in names:
        was = np.mean([gain_errors(each) for each in before], axis=0)
        return Harm(gain_errors(table) - was, "the rise in gain MAE")
    if "distance" in names:
        was = np.mean([each["distance"] for each in before], axis=0)
        return Harm(table["distance"] - was, "the rise in distance")
    if "wulff" in names:
        grown = wulff.mismatches(table, change.new) - wulff.mismatches(table, change.old)
        return Harm(np.nan_to_num(grown), "the rise in Wulff mismatch", worsened=False)
    return None
