"""Which shortcuts a model keeps: a failed check costs only those that rest on it."""

from collections.abc import Iterator, Mapping

from pytest_cleavage.engine import probes
from pytest_cleavage.models.spec import (
    BATCH,
    CELLS,
    FORWARD,
    NO_BACKWARD,
    PRIMITIVE,
    SHARED_BULK,
    SPEED_UPS,
)

Shortcuts = frozenset[str]

#: A primitive cell is not rotated, but a bulk that stands in for another is.
RESTING_ON: dict[str, Shortcuts] = {
    "repeat": CELLS | FORWARD,
    "supercell": frozenset({PRIMITIVE}),
    "skew": CELLS | {NO_BACKWARD},
    "rotation": frozenset({SHARED_BULK}),
    "bulk": frozenset({SHARED_BULK}),
}


def lost_to_probes(wanted: Shortcuts, deviations: Mapping[str, float | None]) -> dict[str, str]:
    """Why each is lost."""
    lost: dict[str, str] = {}
    for name, resting in RESTING_ON.items():
        if not probes.holds(deviations[name]) and (name != "repeat" or wanted & CELLS):
            why = probes.explain(name, deviations[name])
            lost = dict.fromkeys(sorted(wanted & resting), why) | lost
    return lost


def forward_fallbacks(wanted: Shortcuts) -> Iterator[Shortcuts]:
    """These, and then ever less of the forward pass, down to none of it."""
    fewer = wanted, wanted - SPEED_UPS, wanted - SPEED_UPS - {BATCH}, wanted - FORWARD
    return iter(dict.fromkeys(fewer))


def fallbacks(wanted: Shortcuts) -> Iterator[Shortcuts]:
    """These, and then ever fewer, down to none."""
    cells = [wanted - lost for lost in (set(), {SHARED_BULK}, CELLS)]
    return iter(dict.fromkeys(fewer for each in cells for fewer in forward_fallbacks(each)))
