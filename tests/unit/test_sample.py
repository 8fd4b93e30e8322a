"""Samples, parts and shards hold whole materials and depend on the data alone."""

import numpy as np
import pytest
from samples import open_set, table_of

from pytest_cleavage.run.shards import part, sample, shards


def test_the_sample_of_core_is_the_same_everywhere():
    table = open_set().table
    chosen = [table["group"][rows[0]] for rows in sample(table, 4)]
    assert chosen == ["Cu", "CaSi", "AlNi", "LiGa2Rh"]


def test_a_sample_tracks_the_set():
    random = np.random.default_rng(0)
    levels = random.lognormal(4.5, 0.5, 3000)
    references = {f"m{m}/{p}/0": level for m, level in enumerate(levels) for p in range(3)}
    elements = {f"m{m}": "Al Ni" if m % 4 else "Al" for m in range(3000)}
    table = table_of(references, elements)
    rows = np.concatenate(sample(table, 100))
    assert len(set(rows.tolist())) == 300
    assert table["reference"][rows].mean() == pytest.approx(levels.mean(), rel=0.01)
    assert (table["elements"][rows] == "Al").mean() == 0.25


def test_parts_and_their_shards_cover_every_row_once():
    table = open_set().table
    parts = [part(table, table.groups, [number, 3]) for number in (1, 2, 3)]
    pieces = [rows for groups in parts for rows in shards(table, groups)]
    assert sorted(np.concatenate(pieces)) == list(range(102))
    assert sum(len(set(table["group"][rows])) for rows in pieces) == 20
    costs = [table["cost"][np.concatenate(groups)].sum() for groups in parts]
    assert max(costs) < 1.1 * min(costs)
