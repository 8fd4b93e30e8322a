"""The adsorption error by element."""

from collections.abc import Iterator

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import (
    BLUE,
    INK,
    VERMILION,
    Block,
    Figure,
    Json,
    axis,
    numbers,
)


def blocks(run: Scored) -> Iterator[Block]:
    table, values, old = run.table, run.values, run.old
    order = np.argsort([atomic_numbers[symbol] for symbol in table.ids])
    symbols, u, reference = table["id"][order], table["u"][order], table["reference"][order]
    names = np.where(u, [f"<b>{symbol}</b>" for symbol in symbols], symbols)
    kinds = (("U metals", u, VERMILION, "/"), ("other elements", ~u, BLUE, ""))
    traces: list[Json] = [
        {
            "type": "bar",
            "name": name,
            "x": names[chosen].tolist(),
            "y": numbers((values[order] - reference)[chosen]),
            "meta": "slabs",
            "customdata": symbols[chosen].tolist(),
            "marker": {"color": colour, "pattern": {"shape": hatch, "solidity": 0.7}},
        }
        for name, chosen, colour, hatch in kinds
    ]
    if old is not None:
        points = {"x": names.tolist(), "y": numbers(old[order] - reference), "mode": "markers"}
        traces.append(points | {"name": "baseline", "marker": {"color": INK, "symbol": "diamond"}})
    layout = {
        "xaxis": {"type": "category", "categoryarray": names.tolist(), "dtick": 1}
        | {"tickfont": {"size": 10}, "range": [-0.6, len(names) - 0.4]},
        "yaxis": axis("model − PBE (eV)", zerolinecolor=INK),
        "barmode": "overlay",
    }
    caption = "Above zero, O is bound too weakly. The fault lifts the U metals above the rest."
    yield Figure("O adsorption error by element", caption, traces, layout, 340, width=12)
