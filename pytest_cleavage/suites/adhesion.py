"""The work of adhesion of a metal and its oxide: Warford et al., sections 2.3 and 5.3."""

from collections.abc import Iterator, Mapping

import numpy as np
from ase import units
from ase.data import atomic_numbers

from pytest_cleavage.data import frozen, xyz
from pytest_cleavage.data.dataset import Dataset, Row, Source, Table, Term
from pytest_cleavage.data.hubbard import U_METALS
from pytest_cleavage.structure import Structure
from pytest_cleavage.suites.base import Metric, Metrics, Suite
from pytest_cleavage.suites.fault import NO_FAULT, UNKNOWN, fault_on, mean

#: The points of a rigid separation curve, in Å from the stored separation.
OFFSETS = (-0.6, -0.4, -0.2, 0.0, 0.2, 0.4, 0.7, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.5)
METALS = ("Fe", "Ni", "Pd", "Al")
#: A change of sign by less than this, in J/m², is rounding.
NOISE = 0.002


class Adhesion(Suite):
    name = "adhesion"
    default_data = frozen.NAME
    noun = "point"
    unit = "J/m²"
    metrics = {
        "adhesion_u": Metric("Mean, U metals", "J/m²", "higher"),
        **{f"adhesion_{m.lower()}": Metric(f"{m}-{m}O", "J/m²", "higher") for m in METALS},
    }
    #: How far any one interface's work of adhesion may fall, in J/m².
    tolerances = {"adhesion": 0.1}

    def open(self, source: Source) -> Dataset:
        return frozen.open_frozen(self.name, source, _rows, OFFSETS)

    def score(self, table: Table, values: np.ndarray) -> Metrics:
        works = _works(table, values)
        return {
            "adhesion_u": mean([work for metal, work in works.items() if metal in U_METALS]),
            **{f"adhesion_{metal.lower()}": works.get(metal) for metal in METALS},
        }

    def regressions(
        self, table: Table, old: np.ndarray, new: np.ndarray, tolerances: Mapping[str, float]
    ) -> list[str]:
        reasons, before = [], _works(table, old)
        for metal, now in _works(table, new).items():
            was = before[metal]
            change = f"from {was:.3f} to {now:.3f} J/m²"
            if was >= 0 > now and was - now > NOISE:
                reasons.append(f"{metal}-{metal}O: adhesion turned negative, {change}")
            elif was - now > tolerances["adhesion"]:
                allowed = f"the tolerance is {tolerances['adhesion']:g}"
                reasons.append(f"{metal}-{metal}O: adhesion fell {change}; {allowed}")
        return reasons

    def findings(self, table: Table, values: np.ndarray) -> list[str]:
        works = {metal: work for metal, work in _works(table, values).items() if metal in U_METALS}
        if not works:
            return [f"{UNKNOWN}: there is no interface of a U metal at its stored separation"]
        figures = " and ".join(f"{work:+.2f} J/m² for {m}-{m}O" for m, work in works.items())
        if negative := [metal for metal, work in works.items() if work < 0]:
            return [f"{fault_on(negative)}: adhesion is {figures}"]
        return [f"{NO_FAULT} as negative adhesion: it is {figures}"]


def _works(table: Table, values: np.ndarray) -> dict[str, float]:
    """The work of adhesion at the stored separation, by metal."""
    stored = table["stored"]
    return dict(zip(table["metal"][stored].tolist(), values[stored].tolist(), strict=True))


def _rows(frame: xyz.Frame) -> Iterator[Row]:
    joined, metal = frame.structure(), frame.info["metal"]
    separation = float(frame.info["separation"])
    heights = joined.positions[:, 2]
    upper = heights > heights[joined.numbers == atomic_numbers["O"]].max() + separation / 2
    area = np.linalg.norm(np.cross(*joined.cell[:2]))
    weight = float(units.m**2 / units.J / area)
    slabs = [
        Term(Structure(joined.numbers[part], joined.positions[part], joined.cell), weight)
        for part in (upper, ~upper)
    ]
    curve = f"{metal}-{metal}O"
    for offset in OFFSETS:
        positions = joined.positions + np.outer(upper, [0, 0, offset])
        distance = round(separation + offset, 2)
        yield Row(
            f"{curve}/{distance:.2f}",
            curve,
            [Term(Structure(joined.numbers, positions, joined.cell), -weight), *slabs],
            labels={
                "curve": curve,
                "distance": distance,
                "u": metal in U_METALS,
                "metal": metal,
                "stored": offset == 0,
            },
        )


SUITE = Adhesion()
