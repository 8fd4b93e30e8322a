"""A bar for each row's error, which `adsorption` and `reactions` both draw."""

from collections.abc import Iterable, Sequence

import numpy as np

from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import INK, Json, axis, numbers


def error_bars(
    run: Scored,
    rows: np.ndarray,
    names: Sequence[str],
    kinds: Iterable[tuple[str, np.ndarray, str, str]],
    y_title: str,
) -> tuple[list[Json], Json]:
    """The traces and the layout. Each kind has a name, a mask of `rows`, a colour and a hatch."""
    reference, ids = run.table["reference"][rows], run.table["id"][rows]
    places = np.arange(len(rows))
    traces: list[Json] = [
        {
            "type": "bar",
            "name": name,
            "x": places[chosen].tolist(),
            "y": numbers((run.values[rows] - reference)[chosen]),
            "width": 0.8,
            "meta": "slabs",
            "customdata": ids[chosen].tolist(),
            "marker": {"color": colour, "pattern": {"shape": hatch, "solidity": 0.7}},
        }
        for name, chosen, colour, hatch in kinds
    ]
    if run.old is not None:
        points = {"x": places.tolist(), "y": numbers(run.old[rows] - reference), "mode": "markers"}
        traces.append(points | {"name": "baseline", "marker": {"color": INK, "symbol": "diamond"}})
    ticks = {"tickvals": places.tolist(), "ticktext": list(names), "tickfont": {"size": 10}}
    return traces, {
        "xaxis": ticks | {"range": [-0.6, len(rows) - 0.4], "showgrid": False, "zeroline": False},
        "yaxis": axis(y_title, zerolinecolor=INK),
        "barmode": "overlay",
    }
