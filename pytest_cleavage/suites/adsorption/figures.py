"""The adsorption error by element."""

from collections.abc import Iterator

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import BLUE, VERMILION, Block, Figure
from pytest_cleavage.suites.error_bars import error_bars


def blocks(run: Scored) -> Iterator[Block]:
    order = np.argsort([atomic_numbers[symbol] for symbol in run.table.ids])
    symbols, u = run.table["id"][order], run.table["u"][order]
    names = np.where(u, [f"<b>{symbol}</b>" for symbol in symbols], symbols).tolist()
    kinds = (("U metals", u, VERMILION, "/"), ("other elements", ~u, BLUE, ""))
    traces, layout = error_bars(run, order, names, kinds, "model − PBE (eV)")
    caption = "Above zero, O is bound too weakly. The fault lifts the U metals above the rest."
    yield Figure("O adsorption error by element", caption, traces, layout, 340, width=12)
