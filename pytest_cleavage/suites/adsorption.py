"""O on elemental slabs against PBE: Warford et al., sections 2.2 and 5.2."""

import numpy as np

from pytest_cleavage.data import adsorption
from pytest_cleavage.data.dataset import Dataset, Source, Table
from pytest_cleavage.suites.base import Metric, Metrics, Suite
from pytest_cleavage.suites.fault import NO_FAULT, UNKNOWN, fault_on, mean

#: By how much more than the other elements, in eV, the U metals must underbind to show the fault.
FAULT = 0.5


class _Excess(Metric):
    def badness(self, value: float) -> float:
        # Below zero it is no sign of the fault, and the U metals' own errors are gated apart.
        return max(value, 0.0)


class Adsorption(Suite):
    name = "adsorption"
    default_data = adsorption.WARFORD
    noun = "slab"
    unit = "eV"
    metrics = {
        "mae": Metric("MAE", "eV", digits=3),
        "mae_u": Metric("MAE, U metals", "eV", digits=3),
        "mae_other": Metric("MAE, others", "eV", digits=3),
        "bias_u": Metric("Bias, U metals", "eV", "nearer zero", digits=3),
        "excess_u": _Excess("Excess, U metals", "eV", digits=3),
    }
    # Not `excess_u`, which also rises when only the other elements improve.
    tolerances = dict.fromkeys(["mae", "mae_u", "mae_other", "bias_u"], 0.05)

    def open(self, source: Source) -> Dataset:
        return adsorption.open_set(source.location)

    def score(self, table: Table, values: np.ndarray) -> Metrics:
        errors, u = values - table["reference"], table["u"]
        return {
            "mae": mean(abs(errors)),
            "mae_u": mean(abs(errors[u])),
            "mae_other": mean(abs(errors[~u])),
            "bias_u": mean(errors[u]),
            "excess_u": mean(_excesses(table, values)),
        }

    def findings(self, table: Table, values: np.ndarray) -> list[str]:
        excesses = _excesses(table, values)
        if not len(excesses):
            return [f"{UNKNOWN}: that takes both a U metal and another element"]
        metals = table["id"][table["u"]][excesses > FAULT].tolist()
        figure = f"the U metals' error less that of the rest is {excesses.mean():+.2f} eV"
        if excesses.mean() > FAULT:
            return [f"{fault_on(metals)}: {figure}"]
        but = f", though over {FAULT} eV on {', '.join(metals)}" if metals else ""
        return [f"{NO_FAULT}: {figure}{but}"]


def _excesses(table: Table, values: np.ndarray) -> np.ndarray:
    """Each U metal's error less the others' mean error, in which the O atom's energy cancels."""
    errors, u = values - table["reference"], table["u"]
    return np.empty(0) if u.all() else errors[u] - errors[~u].mean()


SUITE = Adsorption()
