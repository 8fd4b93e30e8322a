"""Models side by side on one data set: the cleavage paper's Table 2 and Figure 2."""

from collections.abc import Iterator, Sequence

import numpy as np

from pytest_cleavage.gate import published
from pytest_cleavage.gate.verdict import Judged
from pytest_cleavage.report import overview, tables
from pytest_cleavage.report.html import density
from pytest_cleavage.report.html.blocks import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    VERMILION,
    Block,
    Cell,
    Figure,
    Json,
    Listing,
    Marked,
    axis,
    label,
    named_rows,
    numbers,
    shown,
)
from pytest_cleavage.suites.accuracy import ape

_AGREEMENT = {
    "termination_match": ("same termination", BLUE),
    "miller_match": ("same plane only", SKY),
    "no_match": ("neither", ORANGE),
}
#: With more points than this, their names are shown only on hover.
_MOST_NAMED = 12
_LOG = {"type": "log", "minorloglabels": "complete"}


def blocks(group: Sequence[Judged]) -> Iterator[Block]:
    scored = [(run, verdict) for run, verdict in group if verdict.metrics]
    if not scored:
        return
    yield _standings(group)
    if group[0][0].suite_name != "cleavage":
        return
    names = [label(run.model) for run, _ in scored]
    percents = [ape(*run.scored) for run, _ in scored]
    errors = [abs(run.scored[1] - run.scored[0]["reference"]) for run, _ in scored]
    yield _ridges(names, percents)
    if any(verdict.metrics["no_match"] is not None for _, verdict in scored):
        yield _agreement(names, scored)
    yield _boxes("Percentage error", "APE (%)", names, percents)
    yield _boxes("Absolute error", "absolute error (meV/Å²)", names, errors)
    timed = [pair for pair in scored if tables.milliseconds(pair[0])]
    if len(timed) > 1 or (timed and tables.has_published(timed[0][0])):
        yield _speed(timed)


def _standings(group: Sequence[Judged]) -> Listing:
    table = overview.standings(group, with_published=True)
    first = group[0][0]
    rows: list[list[Cell]] = [
        [Marked(name, "name"), Marked(word, word.lower()), *rest]
        for name, word, *rest in table.rows
    ]
    caption = "Best first. Time is the mean for one structure."
    if first.suite_name == "cleavage":
        caption += " The row (mean value) predicts the set's mean for every slab."
    if tables.has_published(first):
        caption += " Published rows are Table 2 of Mehdizadeh and Schindler, arXiv:2508.21663."
    headings = [f"{text}\n{unit}" for text, unit in zip(table.headings, table.units, strict=True)]
    return Listing("Ranking", caption, headings, rows, width=12)


def _height(names: Sequence[str]) -> int:
    return 110 + len(names) * (44 if len(names) < 10 else 28)


def _ridges(names: Sequence[str], percents: Sequence[np.ndarray]) -> Figure:
    # The paper stops at 50%, which would hide most of a weak model's errors.
    end = 50 if max(np.percentile(percent, 75) for percent in percents) <= 50 else 100
    traces, notes = [], []
    for row, percent in enumerate(percents):
        mode, top = density.peak(percent)
        grid, heights = density.curve(percent, 0, end)
        floor = row + 0.45
        traces.append(
            {
                "x": numbers([0, *grid, end]),
                "y": numbers([floor, *(floor - 0.85 * heights / max(top, heights.max())), floor]),
                "mode": "lines",
                "fill": "toself",
                "fillcolor": "rgba(86, 180, 233, 0.45)",
                "line": {"color": BLUE, "width": 1},
                "hoverinfo": "skip",
            }
        )
        text = f"mode {shown(mode, 1)}%"
        notes.append({"text": text, "xref": "paper", "x": 1, "y": row, "xanchor": "left"})
    layout = {
        "xaxis": axis("APE (%)", range=[0, end]),
        "yaxis": named_rows(names),
        "annotations": [note | {"showarrow": False} for note in notes],
        "showlegend": False,
        "margin": {"r": 95},
    }
    caption = f"Kernel density, each scaled to its own peak and cut at {end}%."
    return Figure("Distribution of percentage errors", caption, traces, layout, _height(names))


def _boxes(title: str, unit: str, names: Sequence[str], errors: Sequence[np.ndarray]) -> Figure:
    first, median, third = np.array([np.percentile(each, [25, 50, 75]) for each in errors]).T
    reach = 1.5 * (third - first)
    inside = [
        each[(each >= low) & (each <= high)]
        for each, low, high in zip(errors, first - reach, third + reach, strict=True)
    ]
    trace = {
        "type": "box",
        "orientation": "h",
        "y": list(range(len(names))),
        "lowerfence": numbers(np.minimum([each.min() for each in inside], first)),
        "q1": numbers(first),
        "median": numbers(median),
        "q3": numbers(third),
        "upperfence": numbers(np.maximum([each.max() for each in inside], third)),
        "line": {"color": BLUE, "width": 1.5},
        "fillcolor": "rgba(86, 180, 233, 0.45)",
        "hoverinfo": "x",
    }
    layout = {"xaxis": axis(unit, rangemode="tozero"), "yaxis": named_rows(names)}
    caption = "Median and quartiles. Whiskers end within 1.5 box widths; outliers are not drawn."
    return Figure(title, caption, [trace], layout, _height(names))


def _agreement(names: Sequence[str], scored: Sequence[Judged]) -> Figure:
    traces = []
    for metric, (name, colour) in _AGREEMENT.items():
        shares = [verdict.metrics[metric] or 0 for _, verdict in scored]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "x": numbers(shares),
                "y": list(range(len(names))),
                "text": [f"{share:.1f}" if share >= 4 else "" for share in shares],
                "textposition": "inside",
                "textangle": 0,
                "marker": {"color": colour},
                "hovertemplate": "%{x:.1f}%",
            }
        )
    layout = {
        "barmode": "stack",
        "xaxis": axis("materials (%)", range=[0, 100]),
        "yaxis": named_rows(names),
        "legend": {"traceorder": "normal"},
    }
    caption = "Is the model's lowest surface DFT's? Materials with one surface are left out."
    return Figure("Most stable surface", caption, traces, layout, _height(names))


def _speed(timed: Sequence[Judged]) -> Figure:
    traces = []
    for path, colour, symbol in (("fast", BLUE, "circle"), ("plain", VERMILION, "square")):
        points = [
            (run.model, tables.milliseconds(run), verdict.metrics["mape"])
            for run, verdict in timed
            if run.measured.path == path
        ]
        if points:
            named = len(timed) <= _MOST_NAMED
            traces.append(_points(f"measured, {path} path", points, colour, symbol, named))
    scale = axis("MAPE (%)", rangemode="tozero")
    if tables.has_published(timed[0][0]):
        scale = axis("MAPE (%, log scale)", **_LOG)  # They run from 5% to 71%.
        points = [(row["name"], row["ms"], row["mape"]) for row in published.rows().values()]
        traces.insert(0, _points("published, on an L40S GPU", points, GREY, "diamond", False))
    times = np.log10([time for trace in traces for time in trace["x"]])
    span = [times.min() - 0.2, times.max() + 0.2]
    layout = {
        "xaxis": axis("time for one slab (ms, log scale)", range=span, **_LOG),
        "yaxis": scale,
        "showlegend": True,
    }
    caption = "Times compare only on the same hardware and path. Hover over a point for its name."
    return Figure("Accuracy against time", caption, traces, layout, 360, width=12)


def _points(name: str, points: Sequence[tuple], colour: str, symbol: str, named: bool) -> Json:
    names, times, mapes = zip(*points, strict=True)
    return {
        "name": name,
        "x": list(times),
        "y": numbers(mapes),
        "text": list(map(label, names)),
        "mode": "markers+text" if named else "markers",
        "textposition": "top center",
        "textfont": {"color": INK},
        "cliponaxis": False,
        "marker": {"color": colour, "symbol": symbol, "size": 10},
        "hovertemplate": "%{text}<br>%{x:.3g} ms, %{y:.2f}%<extra></extra>",
    }
