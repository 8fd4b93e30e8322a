"""The Hubbard-U suites: adsorption errors, approach curves and adhesion curves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.data.dataset import Table
from pytest_cleavage.gate.run import Run
from pytest_cleavage.gate.verdict import Verdict
from pytest_cleavage.report.html.blocks import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    Block,
    Cell,
    Figure,
    Json,
    Listing,
    Marked,
    axis,
    baseline_of,
    label,
    mark,
    numbers,
    shown,
)
from pytest_cleavage.suites import approach


class _Panel(NamedTuple):
    title: str
    rows: np.ndarray


def blocks(run: Run, verdict: Verdict) -> Iterator[Block]:
    draw = {"adsorption": _adsorption, "approach": _approach, "adhesion": _adhesion}
    if run.suite_name in draw and len(run.scored[0]):
        yield from draw[run.suite_name](*run.scored, baseline_of(run, verdict))


def _adsorption(table: Table, values: np.ndarray, old: np.ndarray | None) -> Iterator[Block]:
    order = np.argsort([atomic_numbers[symbol] for symbol in table.ids])
    symbols, u, reference = table["id"][order], table["u"][order], table["reference"][order]
    names = np.where(u, [f"<b>{symbol}</b>" for symbol in symbols], symbols)
    kinds = (("U metals", u, VERMILION, "/"), ("other elements", ~u, BLUE, ""))
    traces: list[Json] = [
        {
            "type": "bar",
            "name": name,
            "x": names[chosen].tolist(),
            "y": numbers((values[order] - reference)[chosen]),
            "marker": {"color": colour, "pattern": {"shape": hatch, "solidity": 0.7}},
        }
        for name, chosen, colour, hatch in kinds
    ]
    if old is not None:
        points = {"x": names.tolist(), "y": numbers(old[order] - reference), "mode": "markers"}
        traces.append(points | {"name": "baseline", "marker": {"color": INK, "symbol": "diamond"}})
    layout = {
        "xaxis": {"type": "category", "categoryarray": names.tolist(), "tickangle": 0, "dtick": 1}
        | {"tickfont": {"size": 10}, "range": [-0.6, len(names) - 0.4]},
        "yaxis": axis("model − PBE (eV)", zerolinecolor=INK),
        "barmode": "overlay",
    }
    caption = "Above zero, O is bound too weakly. The fault lifts the U metals above the rest."
    yield Figure("O adsorption error by element", caption, traces, layout, 340, width=12)


def _approach(table: Table, values: np.ndarray, old: np.ndarray | None) -> Iterator[Block]:
    curves = approach.curves(table, values)
    before = {c.name: c.kind for c in approach.curves(table, old)} if old is not None else {}
    rows: list[list[Cell]] = []
    for curve in curves:
        was = before.get(curve.name, curve.kind)
        if curve.kind != "binds" or was != "binds":
            worse_by = approach.CLASSES.index(curve.kind) - approach.CLASSES.index(was)
            kind = Marked(f"{was} → " * (was != curve.kind) + curve.kind, mark(worse_by))
            figures = map(shown, (curve.depth, curve.barrier, curve.repulsion))
            rows.append([curve.name, "U metal" if curve.u else "control", kind, *figures])
    if rows:
        headings = ["curve", "metal", "class", "well", "barrier", "repulsion beyond 4 Å"]
        yield Listing("Faulty curves", "Now or in the baseline. In eV.", headings, rows, 12)
    kinds = {label(curve.name): curve.kind for curve in curves}
    panels = [
        _Panel(f"<b>{name}</b><br>{kinds.get(name, 'incomplete')}", points)
        for name, points in sorted(_curves(table), key=lambda each: kinds.get(each[0]) == "binds")
    ]
    # Nearer in, the wall would dwarf the wells and barriers; further out, nothing happens.
    seen = values[(table["distance"] > 1.6) & (table["distance"] < 7)]
    frame = [1.2, 6.6], [seen.min(initial=0) - 0.5, min(seen.max(initial=0), 6) + 1]
    caption = "Energy against height above the top atom. The faulty ones come first."
    drawn = _panels(table, values, old, panels, 6, "energy (eV)", frame)
    yield Figure("Approach curves", caption, *drawn, width=12)


def _adhesion(table: Table, values: np.ndarray, old: np.ndarray | None) -> Iterator[Block]:
    panels = []
    for name, rows in _curves(table):
        works = values[rows][table["stored"][rows]]
        panels.append(
            _Panel(
                f"<b>{name}</b>" + "".join(f"<br>{shown(w, signed=True)} J/m²" for w in works), rows
            )
        )
    traces, layout, height = _panels(table, values, old, panels, 4, "adhesion (J/m²)")
    caption = (
        "Work of adhesion against separation. The gate takes it at the stored separation, as "
        "printed. Below zero, the metal repels its own oxide."
    )
    yield Figure("Adhesion curves", caption, traces, layout, height + 80, width=12)


def _curves(table: Table) -> list[tuple[str, np.ndarray]]:
    """Each curve's name and rows by distance, the U metals first."""
    groups = sorted(table.groups, key=lambda rows: not table["u"][rows[0]])
    return [(label(table["curve"][g[0]]), g[np.argsort(table["distance"][g])]) for g in groups]


def _panels(
    table: Table,
    values: np.ndarray,
    old: np.ndarray | None,
    panels: Sequence[_Panel],
    columns: int,
    quantity: str,
    frame: tuple[list[float], list[float]] | None = None,
) -> tuple[list[Json], Json, int]:
    """Small plots on shared scales, one a curve."""
    lines = -(-len(panels) // columns)
    grid = {"rows": lines, "columns": columns, "pattern": "independent", "xgap": 0.12, "ygap": 0.36}
    layout: Json = {
        "grid": grid,
        "annotations": [],
        "margin": {"t": 70},
        "legend": {"yref": "container", "y": 1, "yanchor": "top"},
    }
    traces: list[Json] = []
    for index, (title, rows) in enumerate(panels):
        x, y = (f"{letter}{index + 1 if index else ''}" for letter in "xy")
        own = ("U metal", VERMILION) if table["u"][rows[0]] else ("control", BLUE)
        for (name, colour), series in ((("baseline", GREY), old), (own, values)):
            if series is not None:
                traces.append(
                    {
                        "name": name,
                        "legendgroup": name,
                        "showlegend": all(trace["name"] != name for trace in traces),
                        "x": numbers(table["distance"][rows]),
                        "y": numbers(series[rows]),
                        "xaxis": x,
                        "yaxis": y,
                        "mode": "lines" if series is old else "lines+markers",
                        "line": {"color": colour, "dash": "dash" if series is old else "solid"},
                        "marker": {"size": 4},
                    }
                )
        left, bottom = index % columns == 0, index + columns >= len(panels)
        layout[f"xaxis{x[1:]}"] = axis("distance (Å)" * bottom, matches="x")
        layout[f"yaxis{y[1:]}"] = axis(quantity * left, matches="y", zerolinecolor=INK)
        place = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0.5, "y": 1}
        layout["annotations"].append(
            place | {"text": title, "yanchor": "bottom", "showarrow": False}
        )
    del layout["xaxis"]["matches"], layout["yaxis"]["matches"]
    if frame:
        layout["xaxis"]["range"], layout["yaxis"]["range"] = frame
    return traces, layout, 90 + 175 * lines
