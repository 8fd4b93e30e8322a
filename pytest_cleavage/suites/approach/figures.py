"""The approach curves, and a list of the faulty ones."""

from collections.abc import Iterator

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.approach import classes
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    Block,
    Cell,
    Figure,
    Listing,
    Marked,
    label,
    mark,
)
from pytest_cleavage.suites.curve_panels import Panel, curve_rows, draw_panels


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
        yield Listing("Faulty curves", "Now or in the baseline. In eV.", headings, rows, 12)
    kinds = {label(curve.name): curve.kind for curve in curves}
    panels = [
        Panel(f"<b>{name}</b><br>{kinds.get(name, 'incomplete')}", points)
        for name, points in sorted(
            curve_rows(table), key=lambda each: kinds.get(each[0]) == "binds"
        )
    ]
    # Nearer in, the wall would dwarf the wells and barriers; further out, nothing happens.
    seen = values[(table["distance"] > 1.6) & (table["distance"] < 7)]
    frame = [1.2, 6.6], [seen.min(initial=0) - 0.5, min(seen.max(initial=0), 6) + 1]
    caption = "Energy against height above the top atom. The faulty ones come first."
    drawn = draw_panels(table, values, old, panels, 6, "energy (eV)", frame)
    yield Figure("Approach curves", caption, *drawn, width=12)
