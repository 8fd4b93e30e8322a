"""Figures that the gate holds to bounds which the baseline, the data and the settings fix."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_cleavage.suites.metric import Metric

#: A metric may worsen by this share of the baseline's value on this many slabs, and never by more.
SHARE, AT_SLABS, MOST_SHARE = 0.1, 200, 0.3
#: From this many slabs, two trainings' metrics are so steady that the tolerance alone is left.
MANY_SLABS = 10_000


def share(slabs: int) -> float:
    return min(SHARE * math.sqrt(AT_SLABS / slabs), MOST_SHARE) if slabs < MANY_SLABS else 0.0


def figure(label: str, unit: str, digits: int = 2) -> Metric:
    """How to show a watched figure that is no metric. `label` has a {} for its subject."""
    return Metric(label, NotImplemented, unit, digits=digits)


@dataclass(frozen=True, eq=False)
class Watch:
    """One figure for each of some subjects, such as every material's mean error."""

    #: The name of its check.
    what: str
    shown_as: Metric
    subjects: Sequence[str]
    new: np.ndarray
    #: A row for each of the baseline's seeds.
    olds: np.ndarray
    #: By how much each may worsen. This must not depend on `new`.
    allowed: np.ndarray
    #: Each subject's, if some elements may be left out.
    elements: Sequence[Collection[str]] = ()
    #: Whether a move in either direction is for the worse.
    either_way: bool = False

    @property
    def old(self) -> np.ndarray:
        return self.olds.mean(axis=0)

    @property
    def worse_by(self) -> np.ndarray:
        badness = self.shown_as.badness
        return (
            abs(self.new - self.old) if self.either_way else badness(self.new) - badness(self.old)
        )

    @property
    def shares(self) -> np.ndarray:
        """How much of its bound each has used."""
        return self.worse_by / np.maximum(self.allowed, 1e-12)
