"""Each reaction's error, the errors by slice, and the groups whose lowest member is wrong."""

import itertools
from collections.abc import Iterator

import numpy as np

from pytest_cleavage.core.text import format_number
from pytest_cleavage.suites.base import Rows, Scored
from pytest_cleavage.suites.blocks import (
    MOST_LISTED,
    PALETTE,
    Block,
    Cell,
    Figure,
    Listing,
    Slab,
    first_of,
    label,
)
from pytest_cleavage.suites.error_bars import error_bars
from pytest_cleavage.suites.reactions import errors

MOST_BARS = 110


def blocks(run: Scored, unit: str) -> Iterator[Block]:
    yield _bars(run, unit)
    yield _slices(run, unit)
    if offsets := errors.gas_offsets(Rows(run.table, run.values))[0]:
        caption = "In eV: the error in each molecule's energy that best explains the reactions'."
        rows = [[gas, format_number(offset, signed=True)] for gas, offset in offsets.items()]
        yield Listing("Gases", caption, ["molecule", "offset"], rows, 3)
    if wrong := list(_wrong_groups(run)):
        headings = ["group", f"{run.table.reference_name}'s lowest", "the model's", "costs"]
        caption = (
            f"What the model's choice costs is by the reference, in {unit}. {first_of(len(wrong))}"
        )
        yield Listing("Another lowest member", caption, headings, wrong[:MOST_LISTED], 12, True)


def _bars(run: Scored, unit: str) -> Figure:
    table = run.table
    rows = np.sort(np.argsort(-abs(run.values - table["reference"]), kind="stable")[:MOST_BARS])
    rows = rows[np.lexsort((table["metal"][rows], table["adsorbate"][rows]))]
    adsorbates = table["adsorbate"][rows]
    styles = ((colour, hatch) for hatch in ("", "/", "x") for colour in PALETTE)
    kinds = [
        (label(name) or "none", adsorbates == name, *style)
        for name, style in zip(np.unique(adsorbates).tolist(), itertools.cycle(styles))
    ]
    names = [label(f"{table['metal'][row]} {table['facet'][row]}".strip()) for row in rows]
    traces, layout = error_bars(run, rows, names, kinds, f"model − {table.reference_name} ({unit})")
    caption = "By adsorbate. Click a bar to open it."
    caption += f" These are the {MOST_BARS} largest." if len(table) > MOST_BARS else ""
    return Figure("Each reaction's error", caption, traces, layout, 380, width=12)


def _slices(run: Scored, unit: str) -> Listing:
    sides = [
        values - run.table["reference"] for values in (run.values, run.old) if values is not None
    ]
    rows = [
        [f"{division} {name}", str(mask.sum()), format_number(sides[0][mask].mean(), signed=True)]
        + [format_number(abs(side[mask]).mean()) for side in sides]
        for division in errors.DIVISIONS
        for name, mask in errors.masks(run.table, division).items()
    ]
    headings = ["slice", "reactions", "bias", "MAE", "baseline's MAE"][: 3 + len(sides)]
    caption = f"In {unit}. {first_of(len(rows))}"
    return Listing("Errors by slice", caption, headings, rows[:MOST_LISTED], 9, folds=True)


def _wrong_groups(run: Scored) -> Iterator[list[Cell]]:
    table, reference = run.table, run.table["reference"]
    for group in errors.contests(table):
        true, picked = (group[values[group].argmin()] for values in (reference, run.values))
        if cost := reference[picked] - reference[true]:
            names = Slab(table.ids[true]), Slab(table.ids[picked])
            yield [str(table["group"][true]), *names, format_number(cost)]
