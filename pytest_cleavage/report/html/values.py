"""Every row of a data set with every model's value, for the page's table to search and sort."""

from collections.abc import Sequence

import numpy as np

from pytest_cleavage.results.verdict import Judged
from pytest_cleavage.suites.blocks import Json, numbers


def of(group: Sequence[Judged]) -> Json:
    """A model's `against` is the place of the column that the page subtracts from it."""
    first = group[0][0]
    table, digits = first.table, 2 if first.suite.has_slabs else 3
    columns: list[Json] = []

    def add(name: str, values: np.ndarray) -> int | None:
        if not np.isfinite(values).any():
            return None
        column = {"name": name, "values": numbers(values, digits)}
        same = (i for i, each in enumerate(columns) if each["values"] == column["values"])
        if (place := next(same, len(columns))) == len(columns):
            columns.append(column)
        return place

    reference = add(table.reference_name, table["reference"])
    olds = [table.values(verdict.baseline_predictions) for _, verdict in group]
    is_one = len({old.tobytes() for old in olds if np.isfinite(old).any()}) == 1
    baselines = [
        add("baseline" if is_one else f"baseline of {run.model}", old)
        for (run, _), old in zip(group, olds, strict=True)
    ]
    for (run, _), baseline in zip(group, baselines, strict=True):
        values = numbers(table.values(run.measured.predictions), digits)
        against, word = (reference, "error") if baseline is None else (baseline, "change")
        columns.append({"name": run.model, "values": values, "against": against, "word": word})
    formulas = table.columns.get("formula", table["elements"])[table.starts].tolist()
    return {
        "noun": first.suite.noun,
        "unit": first.suite.unit,
        "digits": digits,
        "ids": table.ids,
        "groups": list(
            zip(
                table["group"][table.starts].tolist(),
                formulas,
                map(len, table.groups),
                strict=True,
            )
        ),
        "columns": columns,
    }
