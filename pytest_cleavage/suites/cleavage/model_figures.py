"""Models side by side on one data set: the cleavage paper's Table 2 and Figure 2."""

from collections.abc import Iterator, Sequence

import numpy as np

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Published, Scored
from pytest_cleavage.suites.blocks import (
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
    Shaded,
    axis,
    label,
    named_rows,
    numbers,
)
from pytest_cleavage.suites.cleavage import density, periodic
from pytest_cleavage.suites.cleavage.accuracy import ape
from pytest_cleavage.suites.cleavage.breakdowns import mape_by
from pytest_cleavage.suites.cleavage.error_figures import spelled, title_of

_AGREEMENT = {
    "termination_match": ("termination match", BLUE),
    "miller_match": ("Miller only", SKY),
    "no_match": ("no match", ORANGE),
}
#: With more points than this, their names are shown only on hover.
_MOST_NAMED = 12
#: The largest errors that a box plot draws as points, and the least that its log scale shows.
_TAIL, _FLOOR = 25, 0.1
_LOG = {"type": "log", "minorloglabels": "complete"}


def blocks(runs: Sequence[Scored], published: Published | None) -> Iterator[Block]:
    names = [label(run.model) for run in runs]
    percents = [ape(run.table, run.values) for run in runs]
    errors = [abs(run.values - run.table["reference"]) for run in runs]
    yield _ridges(names, percents)
    if any(run.metrics["no_match"] is not None for run in runs):
        yield _agreement(names, runs)
    yield _boxes("Percentage error", "APE (%)", "MAPE", runs, percents)
    yield _boxes("Absolute error", "absolute error (meV/Å²)", "MAE", runs, errors)
    timed = [run for run in runs if run.milliseconds]
    if len(timed) > 1 or (timed and published):
        yield _speed(timed, published)
    for division in ("element", "crystal system", "slab thickness") if len(runs) > 1 else ():
        yield _side_by_side(division, runs)


def _side_by_side(division: str, runs: Sequence[Scored]) -> Listing:
    found = [mape_by(division, run.table, run.values) for run in runs]
    counts = {name: each.slabs for own in reversed(found) for name, each in own.items()}
    reach = periodic.reach(each.mape for own in found for each in own.values())
    names = list(dict.fromkeys(name for own in found for name in own))
    caption = "In %, on one colour scale."
    if division == "element":
        spread = {name: np.ptp([own[name].mape for own in found if name in own]) for name in names}
        names.sort(key=lambda name: -spread[name])
        caption += " Those on which the models differ most come first."
    rows: list[list[Cell]] = [
        [
            f"{spelled(name)} (n={counts[name]:,})",
            *(
                Shaded(periodic.short(own[name].mape), own[name].mape / reach)
                if name in own
                else "-"
                for own in found
            ),
        ]
        for name in names
    ]
    title, headings = f"{title_of(division, runs[0].table)}, side by side", [r.model for r in runs]
    return Listing(title, caption, ["", *headings], rows, 4 if len(runs) < 4 else 12, folds=True)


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
        text = f"mode {format_number(mode, 1)}%<br>{(percent > end).mean():.0%} beyond"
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


def _boxes(
    title: str, unit: str, mean: str, runs: Sequence[Scored], sizes: Sequence[np.ndarray]
) -> Figure:
    names, errors = [label(run.model) for run in runs], [each.clip(_FLOOR) for each in sizes]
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
        "line": {"color": INK, "width": 1.5},
        "fillcolor": "rgba(86, 180, 233, 0.45)",
        "hoverinfo": "x",
    }
    tails = [
        (place, run.table.ids[row], each[row])
        for place, (run, each) in enumerate(zip(runs, errors, strict=True))
        for row in np.argsort(-each, kind="stable")[:_TAIL]
        if each[row] > third[place] + reach[place]
    ]
    points = {
        "name": "largest errors",
        "x": numbers([size for *_, size in tails]),
        "y": [place for place, *_ in tails],
        "text": [label(name) for _, name, _ in tails],
        "customdata": [name for _, name, _ in tails],
        "meta": "slabs",
        "mode": "markers",
        "marker": {"color": VERMILION, "opacity": 0.7, "size": 6},
        "hovertemplate": "%{text}: %{x:.1f}<extra></extra>",
    }
    means = {
        "name": mean,
        "x": numbers([each.mean() for each in sizes]),
        "y": list(range(len(names))),
        "mode": "markers",
        "marker": {"color": INK, "symbol": "diamond", "size": 9},
        "hoverinfo": "x",
    }
    layout = {"xaxis": axis(f"{unit}, log scale", **_LOG), "yaxis": named_rows(names)}
    caption = (
        f"Median and quartiles. Whiskers end within 1.5 box widths, and up to {_TAIL} errors "
        "beyond them are points."
    )
    traces: list[Json] = [trace | {"showlegend": False}, points, means]
    return Figure(title, caption, traces, layout, _height(names) + 20)


def _agreement(names: Sequence[str], runs: Sequence[Scored]) -> Figure:
    traces = []
    for metric, (name, colour) in _AGREEMENT.items():
        shares = [run.metrics[metric] or 0 for run in runs]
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
    caption = (
        "Is the model's lowest surface the reference's? Materials with one surface are left out."
    )
    return Figure("Most stable surface", caption, traces, layout, _height(names))


def _speed(timed: Sequence[Scored], published: Published | None) -> Figure:
    traces = []
    for path, colour, symbol in (("fast", BLUE, "circle"), ("plain", VERMILION, "square")):
        points = [
            (run.model, run.milliseconds, run.metrics["mape"]) for run in timed if run.path == path
        ]
        if points:
            named = len(timed) <= _MOST_NAMED
            traces.append(_points(f"measured, {path} path", points, colour, symbol, named))
    scale = axis("MAPE (%)", rangemode="tozero")
    if published:
        scale = axis("MAPE (%, log scale)", **_LOG)  # They run from 5% to 71%.
        points = [(row["name"], row["ms"], row["mape"]) for row in published.rows.values()]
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
