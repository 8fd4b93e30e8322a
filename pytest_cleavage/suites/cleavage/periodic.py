"""Periodic tables of the MAPE of the slabs that hold each element, and of its change."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from ase.data import chemical_symbols

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.blocks import GREY, INK, Figure, Json, numbers
from pytest_cleavage.suites.cleavage.breakdowns import mape_by

_ROWS, _COLUMNS = 9, 18
# Light enough at both ends to carry dark text.
_BETTER, _NONE, _WORSE = "#4aa3df", "#f3f1ee", "#f08a38"
_PERIOD_ENDS = (0, 2, 10, 18, 36, 54, 86, 118)


class _Cell(NamedTuple):
    value: float
    text: str
    hover: str


def place(number: int) -> tuple[int, int]:
    """An element's row and column. La to Lu and Ac to Lr are the two last rows."""
    row = next(row for row, end in enumerate(_PERIOD_ENDS[1:]) if number <= end)
    offset = number - _PERIOD_ENDS[row] - 1
    if row >= 5 and 2 <= offset < 17:
        return row + 2, offset
    left = offset < 2 and number != 2
    return row, offset if left else _COLUMNS - 1 - (_PERIOD_ENDS[row + 1] - number)


def errors(table: Table, values: np.ndarray) -> Figure:
    cells = {
        symbol: _Cell(mape, f"{_short(mape)}%<br>n={slabs}", f"{mape:.2f}% on {slabs:,} slabs")
        for symbol, (slabs, mape) in mape_by("element", table, values).items()
    }
    top = _scale(cells, 1)
    return Figure(
        "MAPE by element",
        "Of the n slabs that contain the element. The highest few share the last colour.",
        *_drawn(
            cells, "MAPE (%)", 12, {"colorscale": [[0, _NONE], [1, _WORSE]], "zmin": 0, "zmax": top}
        ),
        height=480,
        width=12,
    )


def changes(table: Table, old: np.ndarray, new: np.ndarray) -> Figure:
    before = mape_by("element", table, old)
    cells = {}
    for symbol, (slabs, mape) in mape_by("element", table, new).items():
        was = before[symbol].mape
        hover = f"{was:.2f}% → {mape:.2f}% on {slabs:,} slabs"
        cells[symbol] = _Cell(mape - was, _short(mape - was, "+"), hover)
    top = _scale(cells, 0.5)
    colours = {"colorscale": [[0, _BETTER], [0.5, _NONE], [1, _WORSE]], "zmin": -top}
    return Figure(
        "Change in MAPE by element",
        "In points, on the slabs that contain the element. Orange is worse, blue is better.",
        *_drawn(cells, "points", 10, colours | {"zmax": top}),
        height=310,
    )


def _short(value: float, sign: str = "") -> str:
    """Narrow enough for a cell."""
    form = ".1f" if abs(value) < (10 if sign else 100) else ".0f" if abs(value) < 1e4 else ".0e"
    return f"{value:{sign}z{form}}"


def _scale(cells: Mapping[str, _Cell], least: float) -> float:
    """The end of the colour scale: one wild element must not wash out the rest."""
    return max(float(np.percentile([abs(cell.value) for cell in cells.values()], 95)), least)


def _drawn(
    cells: Mapping[str, _Cell], unit: str, size: int, colours: Json
) -> tuple[list[Json], Json]:
    values, absent = np.full((2, _ROWS, _COLUMNS), np.nan)
    texts, hovers, names = np.full((3, _ROWS, _COLUMNS), "", object)
    for number, symbol in enumerate(chemical_symbols[1:], 1):
        where = place(number)
        if cell := cells.get(symbol):
            values[where] = cell.value
            texts[where], hovers[where] = (
                f"<b>{symbol}</b><br>{cell.text}",
                f"{symbol}: {cell.hover}",
            )
        elif number <= 103:
            absent[where], names[where] = 0, symbol
    grid = {"type": "heatmap", "xgap": 2, "ygap": 2, "texttemplate": "%{text}"}
    empty = {
        "z": numbers(absent),
        "text": names.tolist(),
        "textfont": {"size": 10, "color": GREY},
        "colorscale": [[0, "#fbfcfd"], [1, "#fbfcfd"]],
        "showscale": False,
        "hoverinfo": "skip",
    }
    filled = {
        "z": numbers(values),
        "text": texts.tolist(),
        "textfont": {"size": size, "color": INK},
        "customdata": hovers.tolist(),
        "hovertemplate": "%{customdata}<extra></extra>",
        "hoverongaps": False,
        # In the gap above the transition metals.
        "colorbar": {
            "title": {"text": unit, "side": "top"},
            "orientation": "h",
            "thickness": 10,
            "len": 0.42,
            "x": 0.39,
            "y": 0.74,
        },
    }
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "xaxis": hidden,
        "yaxis": hidden | {"autorange": "reversed"},
        "margin": dict.fromkeys("lrtb", 0),
    }
    return [grid | empty, grid | filled | colours], layout
