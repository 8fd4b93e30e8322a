"""A metric: how it is computed, shown and gated, all in one place."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from pytest_cleavage.core.text import format_number

Metrics = dict[str, float | None]
#: With "lower to zero", values below zero count as zero.
Better = Literal["lower", "higher", "nearer zero", "nearer one", "lower to zero"]


@dataclass(frozen=True)
class Metric:
    label: str
    #: From what the suite's `summarize` returns. None or NaN where the rows do not define it.
    compute: Callable[[Any], Any]
    unit: str = ""
    _: KW_ONLY
    better: Better = "lower"
    digits: int = 2
    #: How far it may worsen by default. With none, it is gated only if the user asks.
    tolerance: float | None = None
    #: Whether it may also worsen by a share of the baseline's value; see `watch.share`.
    relative: bool = False
    #: A metric that is added to this one when it is judged, since a move to that one is no loss.
    including: str | None = None
    #: Whether the terminal's ranking, which must be narrow, shows it.
    main: bool = True

    def judged(self, name: str, metrics: Mapping[str, Any]) -> float | None:
        """The value that tolerances and limits apply to."""
        parts = [metrics.get(key) for key in (name, self.including) if key]
        return None if None in parts else sum(part for part in parts if part is not None)

    def badness(self, value: Any) -> Any:
        """Larger is worse."""
        return {
            "lower": value,
            "higher": -value,
            "nearer zero": abs(value),
            "nearer one": abs(value - 1),
            "lower to zero": np.maximum(value, 0.0),
        }[self.better]

    def show(self, value: float | None, signed: bool = False) -> str:
        return format_number(value, self.digits, signed)

    def quantity(self, value: float | None) -> str:
        return f"{self.show(value)}{'' if self.unit in ('', '%') else ' '}{self.unit}"
