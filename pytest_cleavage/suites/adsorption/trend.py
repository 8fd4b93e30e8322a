"""How far the U metals' errors lie above the trend of the other elements' errors.

A model with no U in its training may underbind every element that binds O strongly, and the U
metals are among those. So the trend is a line in the reference energy.
"""

from dataclasses import dataclass

import numpy as np

from pytest_cleavage.core.table import Table

#: With fewer other elements, a slope would be mostly noise, and the trend is their mean.
FEWEST_FOR_A_SLOPE = 5
#: How often the other elements' scatter alone may pass for an excess.
CHANCE = 0.005


@dataclass(frozen=True)
class Trend:
    """Errors are in eV. The model's energy for a lone O atom enters each, and cancels here."""

    metals: np.ndarray
    #: Each U metal's error less the trend.
    excesses: np.ndarray
    #: The other elements' standard deviation about the trend, and its degrees of freedom.
    scatter: float
    freedom: int
    #: The trend's variance at each U metal, and at their mean, in units of the scatter's square.
    _leverages: np.ndarray
    _mean_leverage: float

    @property
    def chance_of_mean(self) -> float:
        """The largest mean excess that the scatter explains."""
        return float(self._explained(1 / len(self.metals) + self._mean_leverage))

    @property
    def chance_of_each(self) -> np.ndarray:
        return self._explained(1 + self._leverages)

    def _explained(self, variance: np.ndarray | float) -> np.ndarray:
        from scipy.special import stdtrit  # Slow to import.

        return stdtrit(self.freedom, 1 - CHANCE) * self.scatter * np.sqrt(variance)


def fit(table: Table, values: np.ndarray) -> Trend | None:
    """None unless there is both a U metal and another element."""
    u, reference = table["u"], table["reference"]
    if u.all() or not u.any():
        return None
    errors, others = values - reference, int(np.sum(~u))
    x, y = reference - reference[~u].mean(), errors - errors[~u].mean()
    sloped = bool(others >= FEWEST_FOR_A_SLOPE and np.ptp(x[~u]) > 0)
    # Scaled so that the other elements' squares sum to one, which makes the slope a plain sum.
    x = x / np.linalg.norm(x[~u]) if sloped else np.zeros(len(x))
    residuals = y - (x[~u] @ y[~u]) * x
    freedom = others - 1 - sloped
    scatter = float(np.linalg.norm(residuals[~u]) / np.sqrt(max(freedom, 1)))
    leverages, mean_leverage = 1 / others + x[u] ** 2, 1 / others + x[u].mean() ** 2
    return Trend(table["id"][u], residuals[u], scatter, freedom, leverages, mean_leverage)
