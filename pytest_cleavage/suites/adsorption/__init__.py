"""O on elemental slabs against PBE: Warford et al., sections 2.2 and 5.2."""

import functools
from collections.abc import Iterable

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.data.dataset import Dataset, Source
from pytest_cleavage.suites.adsorption import figures, reader
from pytest_cleavage.suites.base import Scored, Suite
from pytest_cleavage.suites.blocks import Block
from pytest_cleavage.suites.hubbard_fault import NO_FAULT, UNKNOWN, fault_on, mean
from pytest_cleavage.suites.metric import Metric

#: By how much more than the other elements, in eV, the U metals must underbind to show the fault.
FAULT = 0.5

_gated = functools.partial(Metric, unit="eV", digits=3, tolerance=0.05)


class Adsorption(Suite):
    name = "adsorption"
    named_data = (reader.WARFORD,)
    downloads = {"adsorption": reader.WARFORD}
    reads_paths = True
    groups = ("hubbard",)
    order = 1
    noun = "slab"
    unit = "eV"
    metrics = {
        "mae": _gated("MAE", lambda rows: mean(abs(rows.errors))),
        "mae_u": _gated("MAE, U metals", lambda rows: mean(abs(rows.errors[rows.table["u"]]))),
        "mae_other": _gated("MAE, others", lambda rows: mean(abs(rows.errors[~rows.table["u"]]))),
        "bias_u": _gated(
            "Bias, U metals", lambda rows: mean(rows.errors[rows.table["u"]]), better="nearer zero"
        ),
        # Not gated by default, since it also rises when only the other elements improve.
        "excess_u": Metric(
            "Excess, U metals",
            lambda rows: mean(_excesses(*rows)),
            "eV",
            better="lower to zero",
            digits=3,
        ),
    }

    def open(self, source: Source) -> Dataset:
        return reader.open_set(source.location)

    def run_blocks(self, run: Scored) -> Iterable[Block]:
        return figures.blocks(run)

    def diagnose(self, table: Table, values: np.ndarray) -> list[str]:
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
