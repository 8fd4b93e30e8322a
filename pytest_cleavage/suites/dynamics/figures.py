"""How each slab's trajectory went."""

from collections.abc import Iterator

import numpy as np

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Scored
from pytest_cleavage.suites.blocks import MOST_LISTED, Block, Cell, Listing, Marked, Slab, first_of


def blocks(run: Scored) -> Iterator[Block]:
    table, rows = run.table, list[list[Cell]]()
    for row in np.lexsort((-run.values, table["trouble"] == ""))[:MOST_LISTED].tolist():
        trouble = table["trouble"][row]
        rows.append(
            [
                Slab(table.ids[row]),
                f"{table['kelvin'][row]:g}",
                format_number(None if run.old is None else run.old[row], 3),
                format_number(run.values[row], 3),
                Marked(f"{trouble} by step {table['steps'][row]}", "worse")
                if trouble
                else "survived",
            ]
        )
    headings = ["slab", "temperature, K", "baseline's range", "range", "outcome"]
    caption = f"Ranges of the total energy are in meV an atom. {first_of(len(table))}"
    yield Listing("Trajectories", caption, headings, rows, 12, folds=True)
