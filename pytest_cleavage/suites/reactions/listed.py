"""A plain table of reactions over named frames. Errors are ValueError."""

import re
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from pytest_cleavage.core.errors import nearest
from pytest_cleavage.data import values
from pytest_cleavage.data.loose import Frame
from pytest_cleavage.suites.reactions.reaction import Reaction

LABELS = ("group", "adsorbate", "metal", "facet", "functional")
HEADINGS = {"reaction", "name", "energy", "per_area", *LABELS}
_ARROW = re.compile(r"\s*(?:-+>|→|=>?)\s*")
_TERM = re.compile(r"(\d+/[1-9]\d*|\d*\.?\d+)\s*[\s*]\s*(.+)")


def name_of(row: Mapping[str, Any]) -> str:
    return " ".join(str(row.get("name") or row.get("reaction") or "").split())


def parse(row: Mapping[str, Any], frames: Mapping[str, list[Frame]]) -> Reaction:
    sides = _ARROW.split((row.get("reaction") or "").strip())
    if len(sides) != 2 or not all(sides):
        raise ValueError("a reaction has two sides, as in `slab + 0.5 O2 -> O_fcc`")
    amounts: dict[Frame, float] = defaultdict(float)
    for sign, side in zip((-1, 1), sides, strict=True):
        for term in re.split(r"\s+\+\s+", side):
            found = None if term in frames else _TERM.fullmatch(term)
            amount, name = found.groups() if found else ("1", term)
            amounts[_frame(name, frames)] += sign * float(Fraction(amount))
    energy = row.get("energy")
    labels = {key: text for key in LABELS if (text := (row.get(key) or "").strip())}
    if "facet" in labels:  # pandas writes 111.0 in a column that has gaps.
        labels["facet"] = labels["facet"].removesuffix(".0")
    return Reaction(
        name_of(row),
        amounts,
        labels,
        values.flag(row.get("per_area"), "per_area"),
        None if values.is_missing(energy) else values.number(energy, "energy"),
    )


def _frame(name: str, frames: Mapping[str, list[Frame]]) -> Frame:
    if name not in frames:
        hint = "Put spaces around +." if "+" in name else nearest(name, frames)
        raise ValueError(f"no frame is named {name!r}. {hint}".rstrip(". "))
    first, *others = frames[name]
    if others:
        raise ValueError(f"both {first.where} and {others[0].where} are named {name!r}")
    return first
