"""The rigid separation curves."""

from collections.abc import Iterator

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    Block,
    Figure,
)
from pytest_cleavage.suites.curve_panels import Panel, curve_rows, draw_panels


def blocks(run: Scored) -> Iterator[Block]:
    table, values, old = run.table, run.values, run.old
    panels = []
    for name, rows in curve_rows(table):
        works = values[rows][table["stored"][rows]]
        panels.append(
            Panel(
                f"<b>{name}</b>"
                + "".join(f"<br>{format_number(w, signed=True)} J/m²" for w in works),
                rows,
            )
        )
    traces, layout, height = draw_panels(table, values, old, panels, 4, "adhesion (J/m²)")
    caption = (
        "Work of adhesion against separation. The gate takes it at the stored separation, as "
        "printed. Below zero, the metal repels its own oxide."
    )
    yield Figure("Adhesion curves", caption, traces, layout, height + 80, width=12)
