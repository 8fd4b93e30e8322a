"""Plots of energy against distance, which `approach` and `adhesion` both draw."""

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    BLUE,
    GREY,
    INK,
    VERMILION,
    Figure,
    Json,
    axis,
    numbers,
)


def curve_rows(table: Table) -> list[tuple[str, np.ndarray]]:
    """Each curve's name and rows by distance, the U metals first."""
    groups = sorted(table.groups, key=lambda rows: not table["u"][rows[0]])
    return [(str(table["curve"][g[0]]), g[np.argsort(table["distance"][g])]) for g in groups]


def curve(
    run: Scored, rows: np.ndarray, caption: str, y_axis: Json, x_range: list[float]
) -> Figure:
    """One curve beside the baseline's. One that failed a check is large, and is linked to."""
    table, name = run.table, str(run.table["curve"][rows[0]])
    kind, colour = ("U metal", VERMILION) if table["u"][rows[0]] else ("control", BLUE)
    points = {"x": numbers(table["distance"][rows]), "marker": {"size": 4}}
    own = {"name": kind, "y": numbers(run.values[rows]), "line": {"color": colour}}
    opens = {"meta": "slabs", "customdata": table["id"][rows].tolist()}
    traces: list[Json] = [points | own | opens | {"mode": "lines+markers"}]
    if run.old is not None:
        old = {"name": "baseline", "y": numbers(run.old[rows]), "mode": "lines"}
        traces.insert(0, points | old | {"line": {"color": GREY, "dash": "dash"}})
    layout = {
        "xaxis": axis("distance (Å)", range=x_range),
        "yaxis": y_axis | {"zerolinecolor": INK},
        "showlegend": True,
    }
    if name in run.failed:
        return Figure(name, caption, traces, layout, 380, subject=name)
    return Figure(name, caption, traces, layout, 220, width=3)
