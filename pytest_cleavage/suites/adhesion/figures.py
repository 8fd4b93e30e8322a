"""The rigid separation curves."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import INK, Block, Listing, axis
from pytest_cleavage.suites.curve_panels import curve, curve_rows


def blocks(run: Scored) -> Iterator[Block]:
    caption = (
        "Work of adhesion against separation, each on its own scale. The gate takes it at the "
        "dotted line, as printed. Below zero, the metal repels its own oxide."
    )
    yield Listing("Adhesion curves", caption, [], [], 12)
    table, values = run.table, run.values
    x_range = [table["distance"].min() - 0.2, table["distance"].max() + 0.2]
    for _, rows in sorted(curve_rows(table), key=lambda each: each[0] not in run.failed):
        stored = rows[table["stored"][rows]]
        # Nearer in, the wall would dwarf the value that is gated.
        seen = rows[rows >= stored.min(initial=rows.max())]
        works = np.append(values[seen], 0 if run.old is None else [0, *run.old[seen]])
        margin = max(0.25 * np.ptp(works), 0.05)
        y_axis = axis("adhesion (J/m²)", range=[works.min() - margin, works.max() + margin])
        printed = "".join(f"{format_number(work, signed=True)} J/m²" for work in values[stored])
        figure = curve(run, rows, printed, y_axis, x_range)
        line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
        dotted = {"line": {"color": INK, "width": 1, "dash": "dot"}}
        marks = [line | dotted | {"x0": x, "x1": x} for x in table["distance"][stored].tolist()]
        yield replace(figure, layout=figure.layout | {"shapes": marks})
