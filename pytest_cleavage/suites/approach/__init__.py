"""O and F coming down on a metal: Warford et al., sections 2.2 and 2.4. No reference is needed."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import frozen, store, xyz
from pytest_cleavage.data.dataset import Dataset, Row, Source, Term
from pytest_cleavage.data.hubbard import U_METALS
from pytest_cleavage.suites.approach import figures
from pytest_cleavage.suites.approach.classes import CLASSES, HEIGHTS, Curve, classify, curves
from pytest_cleavage.suites.base import Scored, Suite
from pytest_cleavage.suites.blocks import Block
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.hubbard_fault import FAULT, GLOSSARY, NO_FAULT, UNKNOWN, fault_on, mean
from pytest_cleavage.suites.metric import Metric


class Curves(NamedTuple):
    u: list[Curve]
    controls: list[Curve]


def _count(found: list[Curve], kinds: Sequence[str]) -> int | None:
    return sum(curve.kind in kinds for curve in found) if found else None


class Approach(Suite):
    name = "approach"
    named_data = (frozen.NAME,)
    groups = ("hubbard",)
    order = 2
    noun = "point"
    unit = "eV"
    glossary = GLOSSARY | {
        "well": "How far a curve's lowest point at a bond's length lies below its far end.",
        "barrier": "The highest energy on the way in to the well.",
        "repulsion": "The highest energy beyond 4 Å.",
        "faulty": "A curve with a barrier of over 0.05 eV, or with no well that deep.",
        "metastable": "A well that is held by its barrier, and is no lower than the far end.",
        "unbound": "A curve that is metastable, or does not bind.",
    }
    metrics = {
        "faulty_u": Metric("Faulty, U metals", lambda c: _count(c.u, CLASSES[1:]), digits=0),
        "unbound_u": Metric("Unbound, U metals", lambda c: _count(c.u, CLASSES[2:]), digits=0),
        "faulty_other": Metric(
            "Faulty, controls", lambda c: _count(c.controls, CLASSES[1:]), digits=0
        ),
        "depth_u": Metric(
            "Mean well, U metals",
            lambda c: mean([max(curve.depth or 0.0, 0.0) for curve in c.u]),
            "eV",
            better="higher",
        ),
        "barrier_u": Metric(
            "Top barrier, U metals",
            lambda c: max((each.barrier for each in c.u if each.barrier is not None), default=None),
            "eV",
        ),
        "repulsion_u": Metric(
            "Top repulsion, U metals",
            lambda c: max((curve.repulsion for curve in c.u), default=None),
            "eV",
        ),
    }
    #: How far past a margin, in eV, a curve must go for its class to count as worse.
    checks = {"curve_class": 0.005}

    def open(self, source: Source) -> Dataset:
        key = frozen.fingerprint(self.name, source)
        return store.convert_once(frozen.NAME, key, lambda: frozen.read(self.name, _rows))

    def summarize(self, table: Table, values: np.ndarray) -> Curves:
        found = curves(table, values)
        return Curves([c for c in found if c.u], [c for c in found if not c.u])

    def regressions(self, change: Change) -> Iterable[Finding]:
        tolerance = change.given.get("curve_class", self.checks["curve_class"])
        return change.against_every_seed(
            "curve_class", lambda old: _failures(change.table, old, change.new, tolerance)
        )

    def run_blocks(self, run: Scored) -> Iterable[Block]:
        return figures.blocks(run)

    def diagnose(self, table: Table, values: np.ndarray) -> list[str]:
        u, controls = self.summarize(table, values)
        if not u:
            return [f"{UNKNOWN}: there is no whole curve on a U metal"]
        faulty = _faulty(u)
        if not faulty:
            return [f"{NO_FAULT}: all {len(u)} curves on U metals bind with no barrier"]
        line = f"{len(faulty)} of {len(u)} curves on U metals have a barrier or no bond"
        # F may well bind weakly to an oxide, which says nothing of how it should to a metal.
        controls = [curve for curve in controls if not curve.all_oxide]
        if not controls:
            return [f"{UNKNOWN}: {line}, but there is no whole curve on a control metal"]
        if also := _faulty(controls):
            metals = ", ".join(sorted({curve.metal for curve in also}))
            line += f", as do {len(also)} of {len(controls)} on the control metals ({metals})"
        if worse := _standing_out(faulty, controls):
            return [f"{fault_on({curve.metal for curve in worse})}: {line}"]
        ours, theirs = (max(curve.obstacle for curve in each) for each in (faulty, controls))
        heights = f"the highest barrier is {ours:.2f} eV, against {theirs:.2f} eV on the controls"
        return [f"{NO_FAULT} beyond the controls: {line}; {heights}"]


def _standing_out(faulty: list[Curve], controls: list[Curve]) -> list[Curve]:
    """Those with no bond where every control has one, or with a far higher barrier than any."""
    controls_bind = all(curve.is_bound for curve in controls)
    highest = max(curve.obstacle for curve in controls)
    return [c for c in faulty if (controls_bind and not c.is_bound) or c.obstacle > highest + FAULT]


def _faulty(found: list[Curve]) -> list[Curve]:
    return [curve for curve in found if curve.kind != "binds"]


def _figures(curve: Curve) -> str:
    known = {"well": curve.depth, "barrier": curve.barrier, "repulsion": curve.repulsion}
    return ", ".join(f"{name} {x:.2f} eV" for name, x in known.items() if x is not None)


def _failures(
    table: Table, old: np.ndarray, new: np.ndarray, tolerance: float
) -> Iterator[Finding]:
    for was, now in zip(curves(table, old), curves(table, new), strict=True):
        before, after = CLASSES.index(was.kind), CLASSES.index(now.kind)
        if classify(now.distances, now.energies, tolerance)[0] > before:
            change = f"the class went from '{was.kind}' to '{now.kind}' ({_figures(now)})"
            message = f"{now.name}: {change}"
            yield Finding("curve_class", "failed", message, now.name, before, after, 0)


def _rows(frame: xyz.Frame) -> Iterator[Row]:
    slab, metal = frame.structure(), frame.info["metal"]
    metals = slab.positions[slab.numbers == atomic_numbers[metal]]
    site = metals[metals[:, 2].argmax()]
    for adsorbate in frame.info["adsorbates"].split():
        curve = f"{adsorbate} on {frame.info['surface']}"
        numbers = np.array([*slab.numbers.tolist(), atomic_numbers[adsorbate]])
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
