"""A curve's well and barrier, and the class that they earn it."""

from dataclasses import dataclass

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.data import frozen

#: Heights above the top atom, in Å, close together where the wells are. None is a usual cutoff,
#: at which rounding would decide whether that atom is a neighbour.
HEIGHTS = (
    *(1.3, 1.5, 1.6, 1.7, 1.8, 1.9, 2.05, 2.3, 2.6, 2.9, 3.25, 3.6),
    *(4.05, 4.4, 4.8, 5.3, 5.8, 6.5, frozen.OUT_OF_SIGHT),
)

MARGIN = 0.05  # eV
#: Real bonds on top are under 2.1 Å. A dip beyond this is none, and must not hide a wall behind
#: it: SevenNet-0 holds O at 3.25 Å from W, and is at over +1 eV where the bond should be.
BOND = 2.4
LONG_RANGE = 4.0
#: From best to worst.
CLASSES = ("binds", "binds behind a barrier", "metastable", "does not bind")
#: How the name of a curve on a slab that is oxide throughout ends.
_ALL_OXIDE = ", 4 of 4 oxide"


@dataclass(frozen=True, eq=False)
class Curve:
    """Energies are in eV from the far end."""

    name: str
    metal: str
    #: Whether the fault can show. It cannot on an oxide, whose metal atoms have their U already,
    #: so that is a control: Warford et al., section 2.4.
    u: bool
    all_oxide: bool
    distances: np.ndarray
    energies: np.ndarray
    kind: str  # one of CLASSES
    depth: float | None  # of the well, which is negative if metastable; None without one
    barrier: float | None  # the highest energy on the way in to the well; None without one
    repulsion: float  # the highest energy beyond 4 Å

    @property
    def is_bound(self) -> bool:
        return self.kind in CLASSES[:2]

    @property
    def obstacle(self) -> float:
        """The barrier or, with no well, the highest energy on the way in to a bond's length."""
        if self.barrier is not None:
            return self.barrier
        return float(self.energies[self.distances > 2].max())


def curves(table: Table, values: np.ndarray) -> list[Curve]:
    """Every curve that has all its points. One with a gap could hide its barrier there."""
    found = []
    for rows in table.groups:
        if len(rows) < len(HEIGHTS):
            continue
        rows = rows[np.argsort(table["distance"][rows])]
        distances, energies = table["distance"][rows], values[rows]
        rank, well = classify(distances, energies)
        has_well = CLASSES[rank] != "does not bind"
        name = str(table["curve"][rows[0]])
        all_oxide = name.endswith(_ALL_OXIDE)
        curve = Curve(
            name=name,
            metal=str(table["metal"][rows[0]]),
            u=bool(table["u"][rows[0]]) and not all_oxide,
            all_oxide=all_oxide,
            distances=distances,
            energies=energies,
            kind=CLASSES[rank],
            depth=-float(energies[well]) if has_well else None,
            barrier=float(energies[well:].max()) if has_well else None,
            repulsion=float(energies[distances > LONG_RANGE].max()),
        )
        found.append(curve)
    return found


def classify(distances: np.ndarray, energies: np.ndarray, slack: float = 0.0) -> tuple[int, int]:
    """The best class that any bonded point earns, and the lowest such point.

    `slack` moves every margin in the curve's favour. Taking the best point, not the lowest,
    keeps the class from jumping when two wells of about one depth change places.
    """
    on_the_way_in = np.maximum.accumulate(energies[::-1])[::-1]
    bound = energies < slack - MARGIN
    free = on_the_way_in <= MARGIN + slack
    trapped = on_the_way_in - energies > MARGIN - slack
    ranks = np.select([bound & free, bound, trapped], [0, 1, 2], 3)
    rank, _, well = min((ranks[i], energies[i], i) for i in np.flatnonzero(distances < BOND))
    return int(rank), int(well)
