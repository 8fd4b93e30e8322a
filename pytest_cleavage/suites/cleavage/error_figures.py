"""One model's errors: the cleavage paper's section 3.2 and Figures 3 and 4."""

import re
from collections.abc import Iterator

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    BLUE,
    GREY,
    INK,
    MOST_LISTED,
    VERMILION,
    Block,
    Cell,
    Figure,
    Json,
    Listing,
    Slab,
    axis,
    label,
    named_rows,
    numbers,
)
from pytest_cleavage.suites.cleavage import density, periodic
from pytest_cleavage.suites.cleavage.accuracy import ape, quantity
from pytest_cleavage.suites.cleavage.breakdowns import breakdowns, mape_by

#: A larger set is drawn as a density, so that the page's size does not depend on it.
MOST_POINTS = 500
#: On top of a density, this many of the largest errors are points.
_FURTHEST = 200
_BINS = 90
_UNITS = {"cleavage energy": " (meV/Å²)", "slab thickness": " (Å)"}


def blocks(run: Scored) -> Iterator[Block]:
    table, values = run.table, run.values
    yield _parity(table, values, format_number(run.metrics["r2"], 3))
    yield _distribution(table, values - table["reference"])
    yield _worst("Largest percentage errors", table, values, ape(table, values))
    yield _worst("Largest absolute errors", table, values, abs(values - table["reference"]))
    yield periodic.errors(table, values)
    yield _outliers(table, values)
    for division, slices in breakdowns(table).items():
        if division != "element" and slices:
            yield _breakdown(division, table, values, run.old)


def _parity(table: Table, values: np.ndarray, r2: str) -> Figure:
    reference = table["reference"]
    least, most = min(reference.min(), 0), max(reference.max(), 0)
    # The frame follows the predictions only so far: one of 10⁶ would shrink the rest to a dot.
    low = max(min(least, values.min()), least - (most - least) / 2)
    high = 1.05 * min(max(most, values.max()), most + (most - least) / 2)
    inside = (values >= low) & (values <= high)
    truth, rows, traces = table.reference_name, np.arange(len(table)), []
    caption = "One point a slab: click it to open it."
    if len(table) > MOST_POINTS:
        rows = np.argsort(-abs(values - reference), kind="stable")[:_FURTHEST]
        traces = [_counts(reference, values, low, high, truth)]
        caption = (
            f"The colour scale is logarithmic. The points are the {_FURTHEST} largest errors. "
            "Click a point to open it, or a cell to list its slabs."
        )
    names = table["id"][rows].tolist()
    traces.append(
        {
            "x": numbers(reference[rows]),
            "y": numbers(values[rows].clip(low, high)),
            "text": [f"{label(table.ids[row])}<br>model {values[row]:.1f}" for row in rows],
            "customdata": names,
            "meta": "slabs",
            "mode": "markers",
            "cliponaxis": False,
            "marker": {"color": VERMILION if traces else BLUE, "opacity": 0.7, "size": 7},
            "hovertemplate": f"%{{text}}, {truth} %{{x:.1f}}<extra></extra>",
        }
    )
    if outside := int((~inside).sum()):
        caption += f" Beyond the frame, and drawn on its edge: {outside:,} of {len(table):,}."
    line = {"color": INK, "width": 1, "dash": "dot"}
    frame = {"range": [low, high], "constrain": "domain"}
    layout = {
        "xaxis": axis(f"{truth} (meV/Å²)", **frame),
        "yaxis": axis("model (meV/Å²)", scaleanchor="x", **frame),
        "shapes": [{"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "line": line}],
        "showlegend": False,
        # Over a density, a point takes only the clicks that land on it.
        "hoverdistance": 1 if len(traces) > 1 else 20,
    }
    title = f"{quantity(table).capitalize()} against {truth}"
    return Figure(title, f"R² = {r2}. {caption}", traces, layout, 420)


def _counts(reference: np.ndarray, values: np.ndarray, low: float, high: float, truth: str) -> Json:
    counts, edges, _ = np.histogram2d(values, reference, _BINS, [[low, high]] * 2)
    counts[counts == 0] = np.nan
    ticks = [1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000]
    return {
        "type": "heatmap",
        "meta": "counts",
        "x": numbers(edges),
        "y": numbers(edges),
        "z": numbers(np.log10(counts), 2),
        "colorscale": "Viridis",
        "colorbar": {
            "title": {"text": "slabs"},
            "thickness": 12,
            "tickvals": numbers(np.log10(ticks)),
            "ticktext": [f"{tick:,}" for tick in ticks],
        },
        "hoverongaps": False,
        "hovertemplate": f"{truth} %{{x:.0f}}, model %{{y:.0f}}<extra></extra>",
    }


def _distribution(table: Table, errors: np.ndarray) -> Figure:
    first, third = np.percentile(errors, [25, 75])
    reach = max(4 * (third - first), 1)
    low = min(max(first - reach, errors.min() - reach / 8), 0)
    high = max(min(third + reach, errors.max() + reach / 8), 0)
    grid, heights = density.curve(errors, low, high)
    counts, edges = np.histogram(errors, int(np.clip(2 * len(errors) ** 0.5, 10, 60)), (low, high))
    histogram = {
        "type": "bar",
        "name": "histogram",
        "x": numbers((edges[1:] + edges[:-1]) / 2),
        "y": numbers(counts / len(errors) / np.diff(edges), 6),
        "customdata": counts.tolist(),
        "marker": {"color": GREY},
        "hovertemplate": "%{customdata:,} slabs<extra></extra>",
    }
    smooth = {
        "name": "kernel density",
        "x": numbers(grid),
        "y": numbers(heights, 6),
        "mode": "lines",
        "line": {"color": BLUE},
        "hoverinfo": "skip",
    }
    layout = {
        "xaxis": axis(f"model − {table.reference_name} (meV/Å²)", zerolinecolor=INK),
        "yaxis": axis("density (per meV/Å²)", rangemode="tozero"),
        "bargap": 0.05,
        "barmode": "overlay",
    }
    mean, median = (
        format_number(value, signed=True) for value in (errors.mean(), np.median(errors))
    )
    caption = f"Mean {mean}, median {median} meV/Å²."
    traces, step = [histogram, smooth], edges[1] - edges[0]
    for place, beyond in ((low - step, errors[errors < low]), (high + step, errors[errors > high])):
        if len(beyond):
            traces.append(_tail(place, beyond, len(beyond) / len(errors) / step, step, low))
            caption += f" An orange bar holds {len(beyond):,} errors that lie further out."
    span = low - 1.5 * step, high + 1.5 * step
    return Figure("Distribution of errors", caption, traces, layout, 420, span=span)


def _tail(place: float, errors: np.ndarray, height: float, width: float, low: float) -> Json:
    """One bar for all the errors beyond an end of the histogram."""
    furthest = errors.min() if place < low else errors.max()
    return {
        "type": "bar",
        "name": f"{len(errors):,} beyond, to {format_number(furthest, 0, signed=True)}",
        "x": numbers([place]),
        "y": numbers([height], 6),
        "width": float(width),
        "marker": {"color": VERMILION, "line": {"color": VERMILION, "width": 2}},
        "hoverinfo": "name",
    }


def _outliers(table: Table, values: np.ndarray) -> Listing:
    percent = ape(table, values)
    wild = percent > 100
    errors = (values - table["reference"])[wild]
    rows = [
        ["slabs", f"{wild.sum():,} of {len(table):,}"],
        ["share (%)", f"{100 * wild.mean():.2f}"],
    ]
    if wild.any():
        rows += [
            ["too low", f"{(errors < 0).sum():,}"],
            ["mean APE (%)", format_number(percent[wild].mean(), 1)],
            ["largest APE (%)", format_number(percent.max(), 1)],
            ["median error (meV/Å²)", format_number(float(np.median(errors)), 1, signed=True)],
        ]
    if not wild.all():
        rows.append(["MAPE without them (%)", f"{percent[~wild].mean():.2f}"])
    return Listing("Outliers", "Slabs whose APE is over 100%.", [], rows, width=4)


def _worst(title: str, table: Table, values: np.ndarray, sizes: np.ndarray) -> Listing:
    percent, reference = ape(table, values), table["reference"]
    rows: list[list[Cell]] = [
        [
            Slab(table.ids[row]),
            str(table["formula"][row]),
            format_number(reference[row]),
            format_number(values[row]),
            format_number(values[row] - reference[row], signed=True),
            format_number(percent[row], 1),
        ]
        for row in np.argsort(-sizes, kind="stable")[:MOST_LISTED].tolist()
    ]
    headings = ["slab", "formula", table.reference_name, "model", "error", "APE (%)"]
    return Listing(title, "Energies in meV/Å².", headings, rows, folds=True, optional=[1])


def _breakdown(division: str, table: Table, values: np.ndarray, old: np.ndarray | None) -> Figure:
    found = mape_by(division, table, values)
    mapes = [each.mape for each in found.values()]
    rows = list(range(len(found)))
    traces: list[Json] = [
        {
            "type": "bar",
            "orientation": "h",
            "name": "this run",
            "x": numbers(mapes),
            "y": rows,
            "marker": {"color": BLUE},
            "customdata": list(found),
            "hovertemplate": "mape:%{customdata} is %{x:.2f}%",
        }
    ]
    if old is not None:
        before = [each.mape for each in mape_by(division, table, old).values()]
        traces.append(traces[0] | {"name": "baseline", "x": numbers(before)})
        traces[1]["marker"] = {"color": GREY}
    reach = max(x for trace in traces for x in trace["x"])
    texts = [format_number(mape, 1) for mape in mapes]
    traces[0] |= {"text": texts, "textposition": "outside", "cliponaxis": False}
    layout = {
        "xaxis": axis("MAPE (%)", rangemode="tozero"),
        "yaxis": named_rows(
            [f"{spelled(name)} (n={each.slabs:,})" for name, each in found.items()]
        ),
        "margin": {"r": 40},
    }
    height = 110 + 32 * len(rows)
    return Figure(title_of(division, table), "", traces, layout, height, width=4, span=(0, reach))


def title_of(division: str, table: Table) -> str:
    named = quantity(table) if division == "cleavage energy" else division
    return f"MAPE by {named}{_UNITS.get(division, '')}"


def spelled(name: str) -> str:
    """A slice's name, less the unit that a command line needs in that of a bin."""
    return re.sub(r"(meV|A)$", "", name).replace("-", "–") if name[0].isdigit() else name
