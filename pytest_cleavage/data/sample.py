"""Which of a data set's groups a run covers: a sample of them, and one part of that."""

from collections.abc import Sequence

import numpy as np

from pytest_cleavage.data.dataset import Table, deal
from pytest_cleavage.errors import CleavageError


def sample(table: Table, size: int | None) -> list[np.ndarray]:
    """Groups at even steps through a list ordered by number of elements, then by mean reference.

    No random numbers are drawn, so the sample is the same on every machine.
    """
    groups = table.groups
    if size is None or size >= len(groups):
        return groups

    def stratum(group: np.ndarray) -> tuple[int, float, int]:
        total = sum(round(1000 * value) for value in table["reference"][group].tolist())
        return len(table["elements"][group[0]].split()), total / len(group), int(group[0])

    ordered = sorted(groups, key=stratum)
    return [ordered[(2 * step + 1) * len(groups) // (2 * size)] for step in range(size)]


def part(table: Table, groups: Sequence[np.ndarray], which: Sequence[int]) -> list[np.ndarray]:
    number, parts = which
    if parts > len(groups):
        raise CleavageError(f"{table.name} cannot be split into more than {len(groups)} parts.")
    return deal(table, groups, parts)[number - 1]
