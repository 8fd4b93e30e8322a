"""The work of adhesion of a metal and its oxide: Warford et al., sections 2.3 and 5.3."""

import operator
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from ase import units
from ase.data import atomic_numbers

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import frozen, store, xyz
from pytest_cleavage.data.dataset import Dataset, Row, Source, Term
from pytest_cleavage.data.hubbard import U_METALS
from pytest_cleavage.suites.adhesion import figures
from pytest_cleavage.suites.base import Scored, Suite
from pytest_cleavage.suites.blocks import Block
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.hubbard_fault import GLOSSARY, NO_FAULT, UNKNOWN, fault_on, mean
from pytest_cleavage.suites.metric import Metric

#: The points of a rigid separation curve, in Å from the stored separation.
OFFSETS = (-0.6, -0.4, -0.2, 0.0, 0.2, 0.4, 0.7, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.5)
METALS = ("Fe", "Ni", "Pd", "Al")
#: A change of sign by less than this, in J/m², is rounding.
NOISE = 0.002
#: Where a control's adhesion is negative too, a U metal's must be this much lower, in J/m².
BELOW_CONTROLS = 0.5


class Adhesion(Suite):
    name = "adhesion"
    named_data = (frozen.NAME,)
    groups = ("hubbard",)
    order = 3
    noun = "point"
    unit = "J/m²"
    glossary = GLOSSARY | {
        "adhesion": "The work that parts a metal from its oxide, for each area of the interface."
    }
    metrics = {
        "adhesion_u": Metric(
            "Mean, U metals",
            lambda works: mean([work for metal, work in works.items() if metal in U_METALS]),
            "J/m²",
            better="higher",
        ),
        **{
            f"adhesion_{metal.lower()}": Metric(
                f"{metal}-{metal}O", operator.methodcaller("get", metal), "J/m²", better="higher"
            )
            for metal in METALS
        },
    }
    #: How far any one interface's work of adhesion may fall, in J/m².
    checks = {"adhesion": 0.1}

    def open(self, source: Source) -> Dataset:
        key = frozen.fingerprint(self.name, source)
        return store.convert_once(frozen.NAME, key, lambda: frozen.read(self.name, _rows))

    def summarize(self, table: Table, values: np.ndarray) -> dict[str, float]:
        return _works(table, values)

    def regressions(self, change: Change) -> Iterable[Finding]:
        tolerance = change.given.get("adhesion", self.checks["adhesion"])
        return change.against_every_seed(
            "adhesion", lambda old: _failures(change.table, old, change.new, tolerance)
        )

    def run_blocks(self, run: Scored) -> Iterable[Block]:
        return figures.blocks(run)

    def diagnose(self, table: Table, values: np.ndarray) -> list[str]:
        controls = _works(table, values)
        works = {metal: controls.pop(metal) for metal in U_METALS if metal in controls}
        if not works:
            return [f"{UNKNOWN}: there is no interface of a U metal at its stored separation"]
        if min(works.values()) >= -NOISE:
            return [f"{NO_FAULT} as negative adhesion: it is {_listed(works)}"]
        line = f"adhesion is {_listed(works)}"
        if not controls:
            return [f"{UNKNOWN}: {line}, but there is no control at its stored separation"]
        bound, lowest = -NOISE, min(controls.values())
        if lowest < 0:
            bound = lowest - BELOW_CONTROLS
            line += f", against {_listed(controls)}"
        if negative := [metal for metal, work in works.items() if work < bound]:
            return [f"{fault_on(negative)}: {line}"]
        return [f"{NO_FAULT} beyond the controls: {line}"]


def _listed(works: Mapping[str, float]) -> str:
    return " and ".join(f"{work:+.2f} J/m² for {metal}-{metal}O" for metal, work in works.items())


def _works(table: Table, values: np.ndarray) -> dict[str, float]:
    """The work of adhesion at the stored separation, by metal."""
    stored = table["stored"]
    return dict(zip(table["metal"][stored].tolist(), values[stored].tolist(), strict=True))


def _failures(
    table: Table, old: np.ndarray, new: np.ndarray, tolerance: float
) -> Iterator[Finding]:
    before = _works(table, old)
    for metal, now in _works(table, new).items():
        was, interface = before[metal], f"{metal}-{metal}O"
        change = f"from {was:.3f} to {now:.3f} J/m²"
        if was >= 0 > now and was - now > NOISE:
            message = f"{interface}: adhesion turned negative, {change}"
        elif was - now > tolerance:
            message = f"{interface}: adhesion fell {change}; the tolerance is {tolerance:g}"
        else:
            continue
        yield Finding("adhesion", "failed", message, interface, was, now, tolerance)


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
