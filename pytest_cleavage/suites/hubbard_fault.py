"""What the three Hubbard-U suites share: their verdicts and margin, and a mean of no rows."""

from collections.abc import Collection, Mapping

import numpy as np

from pytest_cleavage.data.hubbard import U_METALS

#: By how much, in eV, the U metals must be worse than the other elements to show the fault.
FAULT = 0.5
SHOWS = "shows the Hubbard-U fault"
NO_FAULT = "does not show the Hubbard-U fault"
UNKNOWN = "cannot be checked for the Hubbard-U fault"
GLOSSARY = {
    "Hubbard-U fault": "Some training sets use PBE+U for a U metal only when O or F is in the "
    "cell. A model trained on them learns that a nearby O or F costs several eV, so it binds them "
    "too weakly on those metals. The gate asks only whether the model got worse, so it can pass "
    "with the fault.",
    "U metal": f"{', '.join(U_METALS)}.",
    "control": "A surface on which the fault cannot show, for comparison.",
}


def together(diagnoses: Mapping[str, str]) -> str:
    """One sentence from each suite's line. One suite that shows the fault is enough."""
    shows, clear, unknown = (
        ", ".join(suite for suite, line in diagnoses.items() if line.startswith(start))
        for start in (SHOWS, NO_FAULT, UNKNOWN)
    )
    if shows:
        return f"{SHOWS} in {shows}" + (f", though not in {clear}" if clear else "")
    parts = [f"{NO_FAULT} in {clear}"] * bool(clear) + [f"{UNKNOWN} in {unknown}"] * bool(unknown)
    return ", and ".join(parts)


def fault_on(metals: Collection[str]) -> str:
    return f"{SHOWS} on {', '.join(m for m in U_METALS if m in metals)}"


def mean(values: Collection[float]) -> float | None:
    return float(np.mean(list(values))) if len(values) else None
