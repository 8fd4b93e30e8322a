"""One model's errors against DFT: the cleavage paper's section 3.2 and Figures 3 and 4."""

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
    LISTED,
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
from pytest_cleavage.suites.cleavage.accuracy import ape
from pytest_cleavage.suites.cleavage.breakdowns import breakdowns, mape_by

#: A larger set is drawn as a density, so that the page's size does not depend on it.
MOST_POINTS = 500
_BINS = 90
_UNITS = {"cleavage energy": " (DFT, meV/Å²)", "slab thickness": " (Å)"}


def blocks(run: Scored) -> Iterator[Block]:
    table, values = run.table, run.values
    yield _parity(table, values, format_number(run.metrics["r2"], 3))
    yield _distribution(values - table["reference"])
    yield _outliers(table, values)
    yield _worst(table, values)
    yield periodic.errors(table, values)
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
    if len(table) > MOST_POINTS:
        trace, caption = _counts(reference, values, low, high), "The colour scale is logarithmic."
    else:
        caption = "One point a slab."
        trace = {
            "x": numbers(reference),
            "y": numbers(np.where(inside, values, np.nan)),
            "text": list(map(label, table.ids)),
            "mode": "markers",
            "marker": {"color": BLUE, "opacity": 0.6, "size": 7},
            "hovertemplate": "%{text}<br>DFT %{x:.1f}, model %{y:.1f}<extra></extra>",
        }
    if outside := int((~inside).sum()):
        caption += f" Outside the frame: {outside:,} of {len(table):,}."
    line = {"color": INK, "width": 1, "dash": "dot"}
    frame = {"range": [low, high], "constrain": "domain"}
    layout = {
        "xaxis": axis("DFT (meV/Å²)", **frame),
        "yaxis": axis("model (meV/Å²)", scaleanchor="x", **frame),
        "shapes": [{"type": "line", "x0": low, "y0": low, "x1": high, "y1": high, "line": line}],
    }
    return Figure("Cleavage energy against DFT", f"R² = {r2}. {caption}", [trace], layout, 420)


def _counts(reference: np.ndarray, values: np.ndarray, low: float, high: float) -> Json:
    counts, edges, _ = np.histogram2d(values, reference, _BINS, [[low, high]] * 2)
    counts[counts == 0] = np.nan
    ticks = [1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000]
    return {
        "type": "heatmap",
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
        "hovertemplate": "DFT %{x:.0f}, model %{y:.0f}<extra></extra>",
    }


def _distribution(errors: np.ndarray) -> Figure:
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
        "marker": {"color": "#c9d0d8"},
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
        "xaxis": axis("model − DFT (meV/Å²)", range=[low, high], zerolinecolor=INK),
        "yaxis": axis("density (per meV/Å²)", rangemode="tozero"),
        "bargap": 0.05,
    }
    mean, median = (
        format_number(value, signed=True) for value in (errors.mean(), np.median(errors))
    )
    caption = f"Mean {mean}, median {median} meV/Å²."
    if outside := len(errors) - int(counts.sum()):
        caption += f" Outside the frame: {outside:,} of {len(errors):,}."
    return Figure("Distribution of errors", caption, [histogram, smooth], layout, 420)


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
            ["below DFT", f"{(errors < 0).sum():,}"],
            ["mean APE (%)", format_number(percent[wild].mean(), 1)],
            ["largest APE (%)", format_number(percent.max(), 1)],
            ["median error (meV/Å²)", format_number(float(np.median(errors)), 1, signed=True)],
        ]
    if not wild.all():
        rows.append(["MAPE without them (%)", f"{percent[~wild].mean():.2f}"])
    return Listing("Outliers", "Slabs whose APE is over 100%.", [], rows, width=4)


def _worst(table: Table, values: np.ndarray) -> Listing:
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
        for row in np.argsort(-percent, kind="stable")[:LISTED].tolist()
    ]
    headings = ["slab", "formula", "DFT", "model", "error", "APE (%)"]
    return Listing("Largest percentage errors", "Energies in meV/Å².", headings, rows, width=8)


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
    texts = [format_number(mape, 1) for mape in mapes]
    traces[0] |= {"text": texts, "textposition": "outside", "cliponaxis": False}
    layout = {
        "xaxis": axis("MAPE (%)", rangemode="tozero"),
        "yaxis": named_rows(
            [f"{_spelled(name)} (n={each.slabs:,})" for name, each in found.items()]
        ),
        "margin": {"r": 40},
    }
    title = f"MAPE by {division}{_UNITS.get(division, '')}"
    return Figure(title, "", traces, layout, 110 + 32 * len(rows), width=4)


def _spelled(name: str) -> str:
    """A slice's name, less the unit that a command line needs in that of a bin."""
    return re.sub(r"(meV|A)$", "", name).replace("-", "–") if name[0].isdigit() else name
