"""With the baseline's weights, the answers must be the baseline's, better or worse.

The default bounds are what another precision, order of summation or device explains.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.suites.watch import Watch, figure

#: On another kind of device the bounds are this many times as wide. A GPU may multiply in TF32,
#: which keeps 11 bits.
OTHER_DEVICE = 10


class _Quantity(NamedTuple):
    field: str
    label: str
    unit: str
    absolute: float
    #: Of the structure's largest value.
    relative: float


_AUDITED = {
    "energy_drift": _Quantity("energy_per_atom", "the energy of {}", "eV an atom", 2e-4, 0),
    "force_drift": _Quantity("forces", "a force on {}", "eV/Å", 2e-3, 1e-3),
    "stress_drift": _Quantity("stress", "a stress of {}", "eV/Å³", 1e-4, 1e-3),
}
CHECKS = ("drift", *_AUDITED)


def watches(comparison: Comparison) -> Iterator[Watch]:
    """With new weights, only those that the user gave a tolerance."""
    run, table = comparison.run, comparison.table
    if comparison.same_weights or "drift" in comparison.given:
        allowed = np.full(len(table), widening(comparison) * run.suite.drift)
        if _rounding(comparison):
            allowed += np.nan_to_num(table.values(run.measured.roundings))
        allowed[:] = comparison.given.get("drift", allowed)
        yield from run.suite.steady(comparison.change, allowed)
    for what, quantity in _AUDITED.items():
        if comparison.same_weights or what in comparison.given:
            yield from _audited(comparison, what, quantity)


def _audited(comparison: Comparison, what: str, quantity: _Quantity) -> Iterator[Watch]:
    """Of each structure, the component that moved most."""
    found, relative = {}, quantity.relative + _rounding(comparison)
    for name, answers in comparison.change.audited.items():
        values: list[Any] = [getattr(answer, quantity.field) for answer in answers]
        if None not in values:
            new, old = np.ravel(values[0]), np.mean(values[1:], axis=0).ravel()
            default = widening(comparison) * (quantity.absolute + relative * abs(old).max())
            worst = abs(new - old).argmax()
            found[name] = new[worst], old[worst], comparison.given.get(what, default)
    if found:
        (new, old, allowed), shown = np.transpose([*found.values()]), figure(*quantity[1:3])
        yield Watch(what, shown, list(found), new, old[None], allowed, either_way=True)


def _rounding(comparison: Comparison) -> float:
    sides = [comparison.run.measured.provenance, comparison.seeds[0].provenance]
    return max(side.rounding for side in sides if side)


def widening(comparison: Comparison) -> float:
    """A model that the user allows to be random gets that much more room too."""
    measured, baseline = comparison.run.measured, comparison.seeds[0]
    # The first release recorded no device, so only a run on a CPU is taken for the same.
    factor = 1 if measured.devices == (baseline.devices or ["cpu"]) else OTHER_DEVICE
    return factor + 100 * comparison.given.get("repeat", 0)
