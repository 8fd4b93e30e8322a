"""What a page is made of, and the conventions that its figures share.

Figures are plotly.js's own JSON, which is far quicker to make than plotly.py's objects.
"""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pytest_cleavage.core.text import clipped

Json = dict[str, Any]

#: The most rows in a list of slabs, whose structures the page then holds.
LISTED = 10

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, SKY, ORANGE, VERMILION = "#0072b2", "#56b4e9", "#e69f00", "#d55e00"
GREY, INK = "#9aa3ad", "#1f2933"


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    traces: Sequence[Json]
    layout: Json
    height: int = 320
    width: int = 6  # in twelfths of the page


class Slab(NamedTuple):
    """A cell that opens a row's structures."""

    id: str


class Marked(NamedTuple):
    text: str
    mark: str  # "worse", "better" or ""


Cell = str | Slab | Marked


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    width: int = 6


Block = Figure | Listing


def label(name: str) -> str:
    """A user's text for plotly, which reads links and other tags in labels."""
    return html.escape(clipped(name, 36), quote=False)


def numbers(values: Any, digits: int = 3) -> list[Any]:
    """Rounded, to keep the file small, and with None for what JSON cannot hold."""
    array = np.asarray(values, dtype=float)
    cells = array.round(digits).astype(object)
    cells[~np.isfinite(array)] = None
    return cells.tolist()


def axis(title: str, **settings: Any) -> Json:
    return {"title": {"text": title}, **settings}


def named_rows(labels: Sequence[str]) -> Json:
    """A y axis for 0, 1, … from the top. Plotly's categories would take a name for a date."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(labels),
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
    }


def mark(worse_by: float) -> str:
    return "worse" if worse_by > 0 else "better" if worse_by < 0 else ""


def first_of(count: int) -> str:
    return f"The first {LISTED} of {count:,}; the CSV has them all." if count > LISTED else ""
