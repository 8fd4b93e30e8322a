"""O and F coming down on a metal: Warford et al., sections 2.2 and 2.4. No reference is needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.data import frozen, xyz
from pytest_cleavage.data.dataset import Dataset, Row, Source, Table, Term
from pytest_cleavage.data.hubbard import U_METALS
from pytest_cleavage.structure import Structure
from pytest_cleavage.suites.base import Metric, Metrics, Suite
from pytest_cleavage.suites.fault import NO_FAULT, UNKNOWN, fault_on, mean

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


@dataclass(frozen=True, eq=False)
class Curve:
    """Energies are in eV from the far end."""

    name: str
    metal: str
    u: bool
    distances: np.ndarray
    energies: np.ndarray
    kind: str  # one of CLASSES
    depth: float | None  # of the well, which is negative if metastable; None without one
    barrier: float | None  # the highest energy on the way in to the well; None without one
    repulsion: float  # the highest energy beyond 4 Å


def curves(table: Table, values: np.ndarray) -> list[Curve]:
    """Every curve that has all its points. One with a gap could hide its barrier there."""
    found = []
    for rows in table.groups:
        if len(rows) < len(HEIGHTS):
            continue
        rows = rows[np.argsort(table["distance"][rows])]
        distances, energies = table["distance"][rows], values[rows]
        rank, well = _classify(distances, energies)
        has_well = CLASSES[rank] != "does not bind"
        curve = Curve(
            name=str(table["curve"][rows[0]]),
            metal=str(table["metal"][rows[0]]),
            u=bool(table["u"][rows[0]]),
            distances=distances,
            energies=energies,
            kind=CLASSES[rank],
            depth=-float(energies[well]) if has_well else None,
            barrier=float(energies[well:].max()) if has_well else None,
            repulsion=float(energies[distances > LONG_RANGE].max()),
        )
        found.append(curve)
    return found


def _classify(distances: np.ndarray, energies: np.ndarray, slack: float = 0.0) -> tuple[int, int]:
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


class Approach(Suite):
    name = "approach"
    default_data = frozen.NAME
    noun = "point"
    unit = "eV"
    metrics = {
        "faulty_u": Metric("Faulty, U metals", digits=0),
        "unbound_u": Metric("Unbound, U metals", digits=0),
        "faulty_other": Metric("Faulty, controls", digits=0),
        "depth_u": Metric("Mean well, U metals", "eV", "higher"),
        "barrier_u": Metric("Top barrier, U metals", "eV"),
        "repulsion_u": Metric("Top repulsion, U metals", "eV"),
    }
    #: How far past a margin, in eV, a curve must go for its class to count as worse.
    tolerances = {"curve_class": 0.005}

    def open(self, source: Source) -> Dataset:
        return frozen.open_frozen(self.name, source, _rows, HEIGHTS)

    def score(self, table: Table, values: np.ndarray) -> Metrics:
        found = curves(table, values)
        u, controls = [c for c in found if c.u], [c for c in found if not c.u]
        return {
            "faulty_u": len(_faulty(u)) if u else None,
            "unbound_u": sum(c.kind in CLASSES[2:] for c in u) if u else None,
            "faulty_other": len(_faulty(controls)) if controls else None,
            "depth_u": mean([max(c.depth or 0.0, 0.0) for c in u]),
            "barrier_u": max((c.barrier for c in u if c.barrier is not None), default=None),
            "repulsion_u": max((c.repulsion for c in u), default=None),
        }

    def regressions(
        self, table: Table, old: np.ndarray, new: np.ndarray, tolerances: Mapping[str, float]
    ) -> list[str]:
        return [
            f"{now.name}: the class went from '{was.kind}' to '{now.kind}' ({_figures(now)})"
            for was, now in zip(curves(table, old), curves(table, new), strict=True)
            if _classify(now.distances, now.energies, tolerances["curve_class"])[0]
            > CLASSES.index(was.kind)
        ]

    def findings(self, table: Table, values: np.ndarray) -> list[str]:
        found = curves(table, values)
        u, controls = [c for c in found if c.u], [c for c in found if not c.u]
        if not u:
            return [f"{UNKNOWN}: there is no whole curve on a U metal"]
        faulty, also = _faulty(u), _faulty(controls)
        if not faulty:
            return [f"{NO_FAULT}: all {len(u)} curves on U metals bind with no barrier"]
        line = f"{len(faulty)} of {len(u)} curves on U metals have a barrier or no bond"
        if also:
            metals = ", ".join(sorted({curve.metal for curve in also}))
            line += f", but so do {len(also)} of {len(controls)} on the controls ({metals})"
        return [f"{fault_on({curve.metal for curve in faulty})}: {line}"]


def _faulty(found: list[Curve]) -> list[Curve]:
    return [curve for curve in found if curve.kind != "binds"]


def _figures(curve: Curve) -> str:
    figures = {"well": curve.depth, "barrier": curve.barrier, "repulsion": curve.repulsion}
    return ", ".join(f"{name} {x:.2f} eV" for name, x in figures.items() if x is not None)


def _rows(frame: xyz.Frame) -> Iterator[Row]:
    slab, metal = frame.structure(), frame.info["metal"]
    metals = slab.positions[slab.numbers == atomic_numbers[metal]]
    site = metals[metals[:, 2].argmax()]
    for adsorbate in frame.info["adsorbates"].split():
        curve = f"{adsorbate} on {frame.info['surface']}"
        numbers = np.append(slab.numbers, atomic_numbers[adsorbate])
        points = [
            Structure(numbers, np.vstack([slab.positions, site + [0, 0, height]]), slab.cell)
            for height in HEIGHTS
        ]
        for height, point in zip(HEIGHTS, points, strict=True):
            yield Row(
                f"{curve}/{height:05.2f}",
                curve,
                [Term(point, 1), Term(points[-1], -1)],
                labels={"curve": curve, "distance": height, "u": metal in U_METALS, "metal": metal},
            )


SUITE = Approach()
