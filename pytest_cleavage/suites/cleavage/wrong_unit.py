"""References in another unit than the one assumed, as a model's values give them away."""

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.data import units

#: A model may be this many times too high or too low, besides the unit's factor.
_MODEL_ERROR = 3
#: The share of the rows that must fit.
_MOST_ROWS = 0.8


def explain(table: Table, values: np.ndarray) -> str | None:
    named = table.columns.get("unit_named", np.zeros(len(table), bool))
    if named.all():
        return None
    ratios = (values / table["reference"])[~named]
    for unit in (units.JOULE, units.MEV):
        factor = units.IN_MEV[units.EV] / units.IN_MEV[unit]
        for expected in (1 / factor, factor):
            fits = (ratios > expected / _MODEL_ERROR) & (ratios < expected * _MODEL_ERROR)
            if fits.mean() >= _MOST_ROWS:
                return (
                    f"the model's values are {np.median(ratios):.3g} times the references on "
                    f"nearly every row, and {units.EV} and {unit} differ by {factor:,.0f}. "
                    "Name the references' unit with --cleavage-unit=eV/A2, meV/A2 or J/m2"
                )
    return None
