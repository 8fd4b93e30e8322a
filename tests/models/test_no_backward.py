"""A PyTorch calculator whose table declares it gives its energies without its backward pass."""

import os
from pathlib import Path

import numpy as np
import pytest
from ase.build import fcc111
from ase.calculators.calculator import Calculator

from pytest_cleavage import compare, evaluate
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models import loading
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.models.task import FORCES, Task

torch = pytest.importorskip("torch")
neighbours = pytest.importorskip("matscipy.neighbours")

CELLS = ["primitive", "shared-bulk"]
DECLARED = ModelSpec("own", "own", shortcuts=["no-backward"])
SLAB = fcc111("Cu", (1, 1, 3), vacuum=6, periodic=True)
SLAB.set_scaled_positions((SLAB.get_scaled_positions() + 0.1) % 1)
BATCH = Batch.of([Structure.of(SLAB)])


def bond_energy(bonds, strength):
    return -(strength * (1 - bonds.norm(dim=1) / 5) ** 3).sum()


class Pairs(Calculator):
    implemented_properties = ["energy", "forces"]

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.ParameterList([torch.tensor(2.0, dtype=torch.float64)])
        self.energy_of, self.backward_passes = bond_energy, 0

    def calculate(self, atoms, *_):
        super().calculate(atoms)
        first, second, shifts = neighbours.neighbour_list("ijS", atoms, 5.0)
        positions = torch.tensor(atoms.positions, requires_grad=True)
        positions.register_hook(self.count)
        bonds = positions[second] - positions[first] + torch.tensor(shifts @ atoms.cell.array)
        energy = self.energy_of(bonds, self.weights[0])
        self.results = {"energy": energy.item(), "forces": -self.slopes(energy, positions).numpy()}

    def slopes(self, energy, positions):
        return torch.autograd.grad(energy, positions)[0]

    def count(self, _):
        self.backward_passes += 1


class NeedsItsForces(Pairs):
    def calculate(self, atoms, *_):
        super().calculate(atoms)
        self.results["energy"] -= 0.1 * (self.results["forces"] ** 2).sum()


class ChecksItsForces(Pairs):
    def calculate(self, atoms, *_):
        super().calculate(atoms)
        assert np.isfinite(self.results["forces"]).all()


class CallsBackward(Pairs):
    def slopes(self, energy, positions):
        energy.backward()
        return positions.grad


class NeedsItsForcesForCopper(Pairs):
    def calculate(self, atoms, *_):
        super().calculate(atoms)
        if "Cu" in atoms.symbols and not abs(self.results["forces"]).max() < 1e3:
            self.results["energy"] = 0.0


class FitsItsStrength(Pairs):
    """It differentiates by a weight and by a charge too, and keeps what it finds."""

    def slopes(self, energy, positions):
        charge = torch.ones(len(positions), requires_grad=True)
        for fitted in (self.weights[0], charge):
            assert torch.autograd.grad((fitted**2).sum(), fitted)[0].isfinite().all()
        return super().slopes(energy, positions)


class Remembers(Pairs):
    def calculate(self, atoms, *_):
        known, key = vars(self).setdefault("known", {}), atoms.positions.round(4).tobytes()
        if key not in known:
            super().calculate(atoms)
            known[key] = self.results
        self.atoms, self.results = atoms.copy(), known[key]


class Logs(Pairs):
    def calculate(self, atoms, *_):
        super().calculate(atoms)
        with Path("calls").open("a") as log:
            print(os.getpid(), np.isnan(self.results["forces"]).any(), file=log)


@pytest.fixture
def declared(pytester):
    """Evaluate one of these classes through a table that declares the shortcut."""

    def run(kind, **options):
        pytester.makepyprojecttoml(
            f"[tool.pytest.ini_options]\n[tool.cleavage.models.mine]\n"
            f'factory = "{__file__}:{kind.__name__}"\nshortcuts = {["no-backward", *CELLS]}'
        )
        return evaluate("mine", data="core", **options)

    return run


def both_paths(declared, kind):
    fast, plain = declared(kind), evaluate(kind(), data="core", plain=True)
    assert fast.predictions == pytest.approx(plain.predictions, abs=1e-4) and not fast.failures
    return fast._run.measured


def test_no_calculator_gets_it_unasked():
    calculator = Pairs()
    assert evaluate(calculator, data="core")._run.measured.shortcuts == CELLS
    assert calculator.backward_passes > 102


@pytest.mark.parametrize("kind", [Pairs, FitsItsStrength])
def test_the_energies_are_the_calculators(declared, kind):
    assert both_paths(declared, kind).shortcuts == ["no-backward", *CELLS]


@pytest.mark.parametrize("kind", [NeedsItsForces, CallsBackward])
def test_a_calculator_that_it_does_not_suit_goes_without(declared, kind):
    measured = both_paths(declared, kind)
    assert measured.shortcuts == CELLS and measured.lost_shortcuts == ["no-backward"]


def test_losing_it_fails_no_gate(declared):
    before = declared(Pairs)
    for kind in (ChecksItsForces, NeedsItsForcesForCopper):
        after = declared(kind)
        assert after._run.measured.shortcuts == CELLS
        assert compare(after, before).passed


def test_a_cache_never_answers_with_the_missing_forces():
    with loading.borrow(Remembers(), DECLARED, {}) as backend:
        backend.run(Task(sped_up=True), BATCH, fast=True)
        (found,) = backend.run(FORCES, BATCH).properties
    assert found.forces == pytest.approx(Pairs().get_forces(SLAB))


def test_a_compiled_model_is_not_compiled_again():
    def count(graph, _):
        graphs.append(graph)
        return graph

    graphs, calculator = [], Pairs()
    calculator.energy_of = torch.compile(bond_energy, backend=count, dynamic=True)
    with loading.borrow(calculator, DECLARED, {}) as backend:
        backend.run(FORCES, BATCH)
        before = len(graphs)
        backend.run(Task(sped_up=True), BATCH, fast=True)
    assert len(graphs) == before > 0 and calculator.backward_passes == 1


@pytest.mark.slow
def test_a_timing_includes_the_backward_pass(gate, pytester, declared):
    declared(Logs, sample=1)
    Path("calls").unlink()
    arguments = "--cleavage-model=mine", "--cleavage-data=core", "--cleavage-update"
    assert gate(*arguments, "--benchmark-autosave").status == 0
    calls = [line.split() for line in (pytester.path / "calls").read_text().splitlines()]
    (shards, _), (timing, _) = calls[0], calls[-1]
    assert [shards, "True"] in calls and [timing, "True"] not in calls
