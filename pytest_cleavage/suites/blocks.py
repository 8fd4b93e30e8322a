"""What a page is made of, and the conventions that its figures share.

Figures are plotly.js's own JSON, which is far quicker to make than plotly.py's objects.
"""

import html
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pytest_cleavage.core.text import clipped

Json = dict[str, Any]

#: The rows that a list of slabs shows at first, and the most that it holds.
LISTED, MOST_LISTED = 10, 50

# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, SKY, ORANGE, VERMILION = "#0072b2", "#56b4e9", "#e69f00", "#d55e00"
GREY, INK = "#9aa3ad", "#1f2933"  # The page swaps INK for its theme's.
PALETTE = (SKY, ORANGE, "#009e73", "#f0e442", "#cc79a7", BLUE, VERMILION, GREY)


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    traces: Sequence[Json]
    layout: Json
    height: int = 320
    width: int = 6  # in twelfths of the page
    #: A failed check with this subject links to the figure.
    subject: str | None = None
    #: What its x axis must show, zero included. Models' figures of one title share one axis.
    span: tuple[float, float] | None = None


class Slab(NamedTuple):
    """A cell that opens a row's structures."""

    id: str


class Marked(NamedTuple):
    text: str
    mark: str  # "worse", "better" or ""


class Shaded(NamedTuple):
    text: str
    #: From -1, the deepest blue, to 1, the deepest orange.
    level: float


Cell = str | Slab | Marked | Shaded


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    width: int = 6
    #: Whether it shows only its first rows until the reader asks for the rest.
    folds: bool = False
    #: The columns that a narrow screen goes without.
    optional: Collection[int] = ()


class Element(NamedTuple):
    value: float
    text: str
    hover: str


@dataclass(frozen=True)
class PeriodicTable:
    title: str
    caption: str
    elements: Mapping[str, Element]
    #: The value that has the deepest colour. Models' tables of one title share the largest.
    reach: float
    width: int = 12


Block = Figure | Listing | PeriodicTable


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
    return f"The first {MOST_LISTED} of {count:,}." if count > MOST_LISTED else ""
