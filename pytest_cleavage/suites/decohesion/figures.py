"""Each plane's energy and stress, beside the reference and the baseline."""

from collections.abc import Iterator

import numpy as np

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    BLUE,
    GREY,
    INK,
    Block,
    Cell,
    Figure,
    Json,
    Listing,
    Slab,
    axis,
    numbers,
)
from pytest_cleavage.suites.decohesion import checks, shape
from pytest_cleavage.suites.decohesion.shape import Shape

MOST_DRAWN = 20


def blocks(run: Scored) -> Iterator[Block]:
    found = sorted(shape.shapes(run.table, run.values), key=lambda s: _interest(run, s))
    truth = run.table.reference_name
    headings = ["plane", "mean error", "peak, GPa", f"{truth} peak", "at, Å", f"{truth} at"]
    headings += [name.replace("_", " ") for name in checks.FAULTS]
    caption = "In meV/Å² unless marked. The failed come first, and then the most faulty."
    if len(found) > MOST_DRAWN:
        caption += f" The first {MOST_DRAWN} of {len(found):,} are listed and drawn."
    rows = list(map(_row, found[:MOST_DRAWN]))
    yield Listing("Decohesion curves", caption, headings, rows, 12, optional=[4, 5, 9])
    for each in found[:MOST_DRAWN]:
        yield from _pair(run, each.name)


def _interest(run: Scored, each: Shape) -> tuple[bool, float]:
    shares = (getattr(each, name) / checks.allowed(each, name, {}) for name in checks.FAULTS)
    return each.name not in run.failed, -max(shares)


def _row(each: Shape) -> list[Cell]:
    cells = [each.error, each.peak, each.reference_peak, each.peak_at, each.reference_peak_at]
    cells += [getattr(each, name) for name in checks.FAULTS]
    return [Slab(f"{each.name}/cleaved"), *(format_number(x) if x == x else "-" for x in cells)]


def _pair(run: Scored, name: str) -> Iterator[Figure]:
    table = run.table
    rows = np.flatnonzero((table["group"] == name) & (table["opening"] != shape.CLEAVED))
    rows = rows[np.argsort(table["opening"][rows])]
    usual = rows[np.isin(table["opening"][rows], shape.OPENINGS)]
    labelled = rows[np.isfinite(table["reference"][rows])]
    lines: list[tuple[Json, np.ndarray, np.ndarray]] = []
    if run.old is not None:
        style = {"name": "baseline", "mode": "lines", "line": {"color": GREY, "dash": "dash"}}
        lines.append((style, usual, run.old))
    lines.append(({"name": "now", "mode": "lines", "line": {"color": BLUE}}, usual, run.values))
    if len(labelled) > 1:
        style = {"name": table.reference_name, "mode": "markers", "marker": {"color": INK}}
        lines.append((style, labelled, table["reference"]))
    curves = [(style, (table["opening"][own], values[own])) for style, own, values in lines]
    slopes = [(style, shape.stresses(*curve)) for style, curve in curves]
    has_failed = name in run.failed
    for title, unit, drawn in (("energy", "meV/Å²", curves), ("stress", "GPa", slopes)):
        traces = [style | {"x": numbers(x), "y": numbers(y)} for style, (x, y) in drawn]
        y_axis = axis(f"{title} ({unit})", zerolinecolor=INK)
        if title == "stress":  # The stress of compression would dwarf the rest.
            pulled = np.concatenate([y[x > 0] for _, (x, y) in drawn])
            y_axis["range"] = [min(pulled.min(), 0) - 0.2 * pulled.max(), 1.15 * pulled.max()]
        layout = {"xaxis": axis("opening (Å)"), "yaxis": y_axis, "showlegend": True}
        subject = name if has_failed and title == "energy" else None
        size = (340, 6) if has_failed else (230, 3)
        yield Figure(f"{name}: {title}", "", traces, layout, *size, subject=subject)
