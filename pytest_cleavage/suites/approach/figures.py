"""The approach curves, and a list of the faulty ones."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites import curve_panels
from pytest_cleavage.suites.approach import classes
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    Block,
    Cell,
    Listing,
    Marked,
    axis,
    mark,
)
from pytest_cleavage.suites.curve_panels import curve_rows


def blocks(run: Scored) -> Iterator[Block]:
    table, values, old = run.table, run.values, run.old
    curves = classes.curves(table, values)
    before = {c.name: c.kind for c in classes.curves(table, old)} if old is not None else {}
    rows: list[list[Cell]] = []
    for curve in curves:
        was = before.get(curve.name, curve.kind)
        if curve.kind != "binds" or was != "binds":
            worse_by = classes.CLASSES.index(curve.kind) - classes.CLASSES.index(was)
            kind = Marked(
                curve.kind if was == curve.kind else f"{was} → {curve.kind}", mark(worse_by)
            )
            figures = map(format_number, (curve.depth, curve.barrier, curve.repulsion))
            rows.append([curve.name, "U metal" if curve.u else "control", kind, *figures])
    if rows:
        headings = ["curve", "metal", "class", "well", "barrier", "repulsion beyond 4 Å"]
        yield Listing(
            "Faulty curves", "Now or in the baseline. In eV.", headings, rows, 12, optional=[1, 5]
        )
    caption = "Energy against height above the top atom, faulty first. Click a point to open it."
    yield Listing("Approach curves", caption, [], [], 12)
    # Nearer in, the wall would dwarf the wells and barriers; further out, nothing happens.
    seen = values[(table["distance"] > 1.6) & (table["distance"] < 7)]
    whole = axis("energy (eV)", range=[seen.min(initial=0) - 0.5, min(seen.max(initial=0), 6) + 1])
    kinds = {curve.name: curve.kind for curve in curves}
    for name, points in sorted(
        curve_rows(table),
        key=lambda each: (each[0] not in run.failed, kinds.get(each[0]) == "binds"),
    ):
        yield curve_panels.curve(run, points, kinds.get(name, "incomplete"), whole, [1.2, 6.6])
        if name in run.failed:
            way_in = points[table["distance"][points] > classes.BOND]
            top = 1.3 * max(values[way_in].max(initial=0), 2 * classes.MARGIN)
            near = axis("energy (eV)", range=[-top, top])
            enlarged = curve_panels.curve(run, points, "The way in, enlarged.", near, [1.2, 6.6])
            yield replace(enlarged, subject=None)
