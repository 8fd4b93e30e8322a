"""One check's outcome as data, so that every report says the same and none parses prose."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "note"]
#: One material in twenty is 5 points, whatever the last bit says.
EPSILON = 1e-9


@dataclass(frozen=True)
class Finding:
    #: The check, under the name that its tolerance or limit takes.
    what: str
    status: Status
    message: str
    #: The slab, material or element that it is about, if it is not about the whole run.
    subject: str | None = None
    old: float | None = None
    new: float | None = None
    #: How far `new` may be from `old` or, with no `old`, how bad it may be.
    bound: float | None = None

    def __post_init__(self) -> None:
        for name in ("old", "new", "bound"):  # JSON holds neither NumPy's numbers nor NaN.
            value = getattr(self, name)
            finite = value is not None and math.isfinite(value)
            object.__setattr__(self, name, round(float(value), 6) if finite else None)

    @property
    def share_of_bound(self) -> float:
        """How large the change is beside what was allowed. Infinite for a check with no scale."""
        if self.new is None or not self.bound:
            return math.inf
        return abs(self.new - (self.old or 0.0)) / abs(self.bound)

    def __str__(self) -> str:
        return self.message


def failure(what: str, message: str) -> Finding:
    return Finding(what, "failed", message)


def note(what: str, message: str) -> Finding:
    return Finding(what, "note", message)


def status_of(value: float, bound: float) -> Status:
    """NaN is within no bound."""
    return "passed" if value <= bound + EPSILON else "failed"
