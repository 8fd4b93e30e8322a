"""Batches on a GPU, with a stand-in for the card whose memory can be set."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import samples

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine import batching
from pytest_cleavage.engine.batching import Batcher
from pytest_cleavage.engine.engine import Engine
from pytest_cleavage.models.errors import OutOfMemory
from pytest_cleavage.models.spec import SHORTCUTS, SPEED_UPS, ModelInfo, Provenance
from pytest_cleavage.models.task import ENERGIES, Output, Properties

BYTES_AN_ATOM = 5e6
SLABS = [Structure(np.full(10, 13), np.full((10, 3), i), np.eye(3)) for i in range(3000)]


class Card:
    def __init__(self, budget=None, free=lambda: 80e9):
        self.info = ModelInfo(Provenance(), SHORTCUTS, None, "cuda", 6.0, 20_000, 400_000, budget)
        self.free, self.sizes, self.promised = free, [], []

    def run(self, task, batch, fast=False, upcoming=None):
        memory = len(batch.numbers) * BYTES_AN_ATOM
        if memory > self.free():
            raise OutOfMemory("CUDA out of memory")
        self.sizes.append(len(batch.numbers))
        self.promised.append((batch.to_bytes(), upcoming and upcoming.to_bytes()))
        found = [Properties(each.positions[0, 0]) for each in batch]
        return Output(found, 0.0, memory if self.info.memory else None)


def energies(card, slabs=SLABS):
    return [answer.energy for answer in Batcher(card).run(ENERGIES, slabs, SHORTCUTS)]


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(batching, "time", SimpleNamespace(sleep=waited.append))
    return waited


@pytest.mark.parametrize("budget", [2e9, 10e9])
def test_batches_start_small_and_grow_to_the_workers_share(budget):
    card = Card(budget)
    assert energies(card) == list(range(3000))
    assert card.sizes[0] <= 410
    assert 0.95 * budget < max(card.sizes) * BYTES_AN_ATOM <= 1.01 * budget


def test_each_batch_was_announced_with_the_one_before():
    card = Card(10e9)
    energies(card)
    pairs = list(itertools.pairwise(card.promised))
    assert len(pairs) > 10 and all(upcoming == batch for (_, upcoming), (batch, _) in pairs)


def test_batches_grow_back_after_a_passing_shortage():
    free = itertools.chain([80e9] * 6, [1e9] * 3, itertools.repeat(80e9))
    card = Card(10e9, lambda: next(free))
    assert energies(card) == list(range(3000))
    assert min(card.sizes[6:9]) < 500 and max(card.sizes[-3:]) > 1900


def test_a_lone_structure_waits_for_memory_but_not_again_and_again(waits):
    free = itertools.chain([0, 0], itertools.repeat(80e9))
    assert energies(Card(free=lambda: next(free)), SLABS[7:8]) == [7]
    assert len(waits) == 2
    assert np.isnan(energies(Card(free=lambda: 0), SLABS[:50])).all()
    assert len(waits) == 2 + len(batching.WAITS)


@pytest.mark.parametrize("error", [0, 0.01])
def test_the_makers_kernels_are_kept_only_if_they_give_the_calculators_energies(error):
    class Accelerated(Card):
        def run(self, task, batch, fast=False, upcoming=None):
            per_atom = -3 + error * (fast and task.sped_up)
            return Output([Properties(per_atom * len(each)) for each in batch], 0.0)

    engine = Engine(Accelerated(), samples.open_set())
    assert engine.shortcuts == (SHORTCUTS - SPEED_UPS if error else SHORTCUTS)
    assert engine.probed.deviations["forward"] == 0 and not engine.audit.disagreement
