"""The arithmetic of a timing, on made-up readings of the clocks."""

from types import SimpleNamespace

import numpy as np
import pytest

from pytest_cleavage import suites
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.models.process.stopwatch import STANDARD_SECONDS, Clocks, standard_seconds
from pytest_cleavage.results.run import Measured
from pytest_cleavage.run import timing


@pytest.mark.parametrize(
    ("spent", "slowness", "seconds"),
    [
        pytest.param(Clocks(1, 1, 0, 0), 1, 1, id="idle machine"),
        pytest.param(Clocks(4, 1, 3, 1), 1, 1, id="queued for a core"),
        pytest.param(Clocks(3, 1, 0, 0), 1, 1, id="core taken by a hypervisor"),
        pytest.param(Clocks(2, 2, 0, 0), 2, 1, id="slow machine"),
        pytest.param(Clocks(1.5, 1, 0, 1), 1, 1.5, id="sleep"),
        pytest.param(Clocks(5.5, 2, 3, 1), 2, 1.5, id="sleep on a slow and busy machine"),
        pytest.param(Clocks(0.5, 1, 0, 9), 1, 1, id="threads of its own"),
        pytest.param(Clocks(1, 1, -7, 1), 1, 1, id="a thread ended"),
    ],
)
def test_only_the_models_own_time_counts(spent, slowness, seconds):
    assert standard_seconds(spent, slowness * STANDARD_SECONDS) == pytest.approx(seconds)


def test_a_sleep_counts_where_the_system_does_not_count_pauses():
    assert standard_seconds(Clocks(3, 1, 0, 0), STANDARD_SECONDS, False) == pytest.approx(3)


def test_disturbed_rounds_are_dropped_but_not_a_delay_that_every_round_has():
    assert timing.best_of([[1, 9], [1, 2], [5, 5]]) == [1, 2]
    assert sum(timing.best_of(np.ones((6, 6)) + 3 * np.eye(6))) == 9


def test_the_timed_rows_are_few_and_computed_and_of_every_size():
    suite = suites.get("cleavage")
    dataset = suite.open(Source("core"))
    selection, ids = SimpleNamespace(dataset=dataset, suite=suite), dataset.table.ids

    def chosen(names):
        return timing.choose_rows(selection, Measured(predictions=dict.fromkeys(names, 0.0)))

    rows, sizes = chosen(ids), dataset.stored.sizes[dataset.own_structure]
    assert len(set(rows)) == timing.MOST_STRUCTURES
    assert sizes[rows].mean() == pytest.approx(sizes.mean(), rel=0.1)
    assert rows.tolist() == chosen(reversed(ids)).tolist()
    assert sorted(chosen(ids[5:8])) == [5, 6, 7]
    with pytest.raises(CleavageError, match="computed no slab"):
        chosen([])
