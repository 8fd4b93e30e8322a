"""The units that references may be in, and the sizes that give a wrong one away."""

import re
import statistics
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError

EV, MEV, JOULE = "eV/Å²", "meV/Å²", "J/m²"
IN_MEV = {EV: 1000.0, MEV: 1.0, JOULE: 1000 / 16.02176634}

# Where a set's median may lie, in meV/Å². Real ones run from about 10 (layered crystals) to 600
# (diamond). Each range is cut where the other units' usual values would begin; naming eV/Å²
# gives the widest, for sets that are really that odd.
_MEDIANS = {None: (0.5, 400), EV: (0.05, 1000), MEV: (4, 1000), JOULE: (8, 1000)}


def parse(text: str) -> str:
    letters = re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", text).lower())
    for unit, pattern in (
        (EV, "ev(a|ang|angstrom)2"),
        (MEV, "mev(a|ang|angstrom)2"),
        (JOULE, "jm2"),
    ):
        if re.fullmatch(pattern, letters):
            return unit
    raise ValueError(f"{text!r} is not one of eV/A2, meV/A2 and J/m2")


def check_size(path: Path, references: Sequence[float], named: str | None) -> None:
    low, high = _MEDIANS[named]
    median = statistics.median(references)
    if not low <= median * IN_MEV[named or EV] <= high:
        raise CleavageError(
            f"{path}: the median reference is {median:.4g}, which is not the size of a cleavage "
            f"energy in {named or EV}. Name the unit with --cleavage-unit=eV/A2, meV/A2 or J/m2."
        )
