"""Samples, parts and shards, each of whole groups. Samples and parts depend on the data alone."""

import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.table import Table

#: A batch cannot outgrow its shard, and a GPU needs several large ones to keep it busy.
ROWS_PER_SHARD, ROWS_PER_GPU_SHARD = 256, 1024
FEWEST_SHARDS = 8


def sample(table: Table, size: int | None) -> list[np.ndarray]:
    """Groups at even steps through a list ordered by number of elements, then by mean reference.

    No random numbers are drawn, so the sample is the same on every machine.
    """
    groups = table.groups
    if size is None or size >= len(groups):
        return groups

    def stratum(group: np.ndarray) -> tuple[int, float, int]:
        total = sum(
            round(1000 * value) for value in np.nan_to_num(table["reference"][group]).tolist()
        )
        return len(table["elements"][group[0]].split()), total / len(group), int(group[0])

    ordered = sorted(groups, key=stratum)
    return [ordered[(2 * step + 1) * len(groups) // (2 * size)] for step in range(size)]


def part(table: Table, groups: Sequence[np.ndarray], which: Sequence[int]) -> list[np.ndarray]:
    number, parts = which
    if parts > len(groups):
        raise CleavageError(f"{table.name} cannot be split into more than {len(groups)} parts.")
    return partition(table, groups, parts)[number - 1]


def shards(
    table: Table, groups: Sequence[np.ndarray], rows: int = ROWS_PER_SHARD
) -> list[np.ndarray]:
    """The row numbers of each shard."""
    wanted = max(FEWEST_SHARDS, sum(map(len, groups)) // rows)
    subsets = partition(table, groups, min(wanted, len(groups)))
    return [np.sort(np.concatenate(subset)) for subset in subsets]


def partition(table: Table, groups: Iterable[np.ndarray], count: int) -> list[list[np.ndarray]]:
    """Divide whole groups among `count` subsets of about equal cost."""
    cost = table["cost"]
    subsets: list[list[np.ndarray]] = [[] for _ in range(count)]
    lightest = [(0, index) for index in range(count)]
    for size, _, group in sorted((-int(cost[g].sum()), int(g[0]), g) for g in groups):
        total, index = lightest[0]
        subsets[index].append(group)
        heapq.heapreplace(lightest, (total - size, index))
    return subsets
