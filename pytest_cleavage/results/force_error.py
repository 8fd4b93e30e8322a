"""The metric `force_mae`: how far the audited forces are from DFT's."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.suites.metric import Metric

_RESAMPLES = 1000


class Errors(NamedTuple):
    """Of one structure's force components."""

    total: float
    components: int


def by_structure(
    audit: Audit | None, references: Mapping[str, list[list[float]]]
) -> dict[str, Errors]:
    found = {}
    for name, audited in (audit or Audit()).structures.items():
        if name in references and audited.forces is not None:
            errors = abs(np.subtract(audited.forces, references[name]))
            found[name] = Errors(float(errors.sum()), errors.size)
    return found


def mean(errors: Collection[Errors]) -> float | None:
    return sum(e.total for e in errors) / sum(e.components for e in errors) if errors else None


def resample(errors: Collection[Errors]) -> np.ndarray | None:
    """The mean on resamplings of the structures, which depend only on their number."""
    if len(errors) < 2:
        return None
    draws = np.random.RandomState(0).randint(len(errors), size=(_RESAMPLES, len(errors)))
    totals, counts = np.array(list(errors))[draws].sum(axis=1).T
    return totals / counts


NAME = "force_mae"
METRIC = Metric("force MAE", mean, "eV/Å", digits=3, tolerance=0.005, relative=True)
