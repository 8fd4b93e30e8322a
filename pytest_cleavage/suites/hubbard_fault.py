"""What the three Hubbard-U suites share: their verdicts and margin, and a mean of no rows."""

from collections.abc import Collection

import numpy as np

from pytest_cleavage.data.hubbard import U_METALS

#: By how much, in eV, the U metals must be worse than the other elements to show the fault.
FAULT = 0.5
NO_FAULT = "does not show the Hubbard-U fault"
UNKNOWN = "cannot be checked for the Hubbard-U fault"


def fault_on(metals: Collection[str]) -> str:
    return f"shows the Hubbard-U fault on {', '.join(m for m in U_METALS if m in metals)}"


def mean(values: Collection[float]) -> float | None:
    return float(np.mean(list(values))) if len(values) else None
