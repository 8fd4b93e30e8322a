"""Small plots of energy against distance, which `approach` and `adhesion` both draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.blocks import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    Json,
    axis,
    label,
    numbers,
)


class Panel(NamedTuple):
    title: str
    rows: np.ndarray


def curve_rows(table: Table) -> list[tuple[str, np.ndarray]]:
    """Each curve's name and rows by distance, the U metals first."""
    groups = sorted(table.groups, key=lambda rows: not table["u"][rows[0]])
    return [(label(table["curve"][g[0]]), g[np.argsort(table["distance"][g])]) for g in groups]


def draw_panels(
    table: Table,
    values: np.ndarray,
    old: np.ndarray | None,
    panels: Sequence[Panel],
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
        layout[f"xaxis{x[1:]}"] = axis("distance (Å)" if bottom else "", matches="x")
        layout[f"yaxis{y[1:]}"] = axis(quantity if left else "", matches="y", zerolinecolor=INK)
        place = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0.5, "y": 1}
        layout["annotations"].append(
            place | {"text": title, "yanchor": "bottom", "showarrow": False}
        )
    del layout["xaxis"]["matches"], layout["yaxis"]["matches"]
    if frame:
        layout["xaxis"]["range"], layout["yaxis"]["range"] = frame
    return traces, layout, 90 + 175 * lines
