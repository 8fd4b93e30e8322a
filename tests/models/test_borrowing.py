"""`evaluate` gives a calculator's own numbers, and leaves it and the process as they were."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import toys
from ase.build import bulk
from test_no_backward import Pairs

from pytest_cleavage import CleavageError, compare, evaluate

torch = pytest.importorskip("torch")

CASES = Path(__file__).parents[1] / "cases"
FEW = {"data": "core", "sample": 2}


class TracksItsForces(Pairs):
    """One buffer is changed in place, and one is replaced."""

    def __init__(self):
        super().__init__()
        self.weights.register_buffer("size", torch.ones((), dtype=torch.float64), persistent=False)
        self.weights.register_buffer("calls", torch.zeros(()))

    def slopes(self, energy, positions):
        slopes = super().slopes(energy, positions)
        self.weights.calls = self.weights.calls + 1
        return slopes.clamp(max=1e3 * self.weights.size.lerp_(slopes.abs().mean(), 0.01))


class Committee(Pairs):
    """It falls back on one member where the forces are large. The audit sees none that are."""

    def calculate(self, atoms, *_):
        super().calculate(atoms)
        if len(atoms) == 11 and abs(self.results["forces"]).max() > 1e-6:
            self.results["energy"] += 0.5


class Antiferromagnet(toys.Toy):
    """Its Cr atoms are up and down in turn, which a cell of one atom cannot hold."""

    def calculate(self, atoms, *_):
        super().calculate(atoms)
        spins = (atoms.numbers == 24) * (-1.0) ** np.arange(len(atoms))
        self.results["energy"] += 0.1 * spins @ toys.bonds_of(atoms)[1].sum(axis=2) @ spins


class Draws(Pairs):
    def calculate(self, atoms, *_):
        super().calculate(atoms)
        torch.rand(1), np.random.rand(), random.random()


def draw():
    return torch.rand(1, dtype=torch.float64).item(), np.random.rand(), random.random()


@pytest.mark.parametrize(
    ("kind", "data"), [(Committee, "core"), (Antiferromagnet, CASES / "afm.extxyz")]
)
def test_the_default_gives_the_plain_paths_energies(kind, data):
    fast, plain = (evaluate(kind(), data=data, plain=plain) for plain in (False, True))
    assert fast.predictions == pytest.approx(plain.predictions, abs=1e-4)


def test_buffers_are_put_back():
    calculator, atoms = TracksItsForces(), bulk("Cu", cubic=True)
    evaluate(calculator, **FEW)
    assert [buffer.item() for buffer in calculator.weights.buffers()] == [1, 0]
    atoms.rattle(0.1)
    assert calculator.get_forces(atoms) == pytest.approx(Pairs().get_forces(atoms))


def test_a_calculators_draws_are_undone(monkeypatch):
    monkeypatch.setattr(
        threading, "enumerate", lambda: [threading.current_thread()]
    )  # Not xdist's.
    drawn = []
    for call in (lambda: None, lambda: evaluate(Draws(), **FEW)):
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        call()
        drawn.append(draw())
    assert drawn[0] == drawn[1]


def test_another_threads_random_numbers_go_on():
    started, has_drawn = threading.Event(), threading.Event()

    class Waits(Pairs):
        def calculate(self, atoms, *_):
            started.set()
            has_drawn.wait()
            super().calculate(atoms)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(evaluate, Waits(), **FEW)
        started.wait(60)
        during = draw()
        has_drawn.set()
        running.result()
    assert not set(during) & set(draw())


def test_calls_in_two_threads_leave_the_compiler_on():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: evaluate(Pairs(), data="core"), range(2))
    assert first.predictions == second.predictions
    graphs = []
    torch.compile(lambda x: x + 1, backend=lambda graph, _: graphs.append(graph) or graph)(
        torch.ones(1)
    )
    assert graphs


@pytest.mark.parametrize("wrong", [{"sample": "3"}, {"data": ["core"]}, {"suite": None}])
def test_an_argument_of_the_wrong_type_is_named(wrong):
    with pytest.raises(CleavageError, match=f"`{next(iter(wrong))}` must be of type"):
        evaluate(toys.Toy(), **wrong)


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_a_kernel_that_raises_costs_a_note_and_no_gate(monkeypatch):
    calculator = pytest.importorskip("chgnet.model").CHGNetCalculator()

    def changed(*_):
        raise RuntimeError("its schema has changed")

    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", changed)
    verdict = compare(evaluate(calculator, **FEW), "chgnet")
    assert verdict.passed, verdict
    assert "went without cpu-kernels" in repr(verdict)
