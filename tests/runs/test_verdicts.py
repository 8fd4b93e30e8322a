"""Verdicts and causes on small, real calculators."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import toys
from ase.calculators.emt import EMT
from ase.data import atomic_numbers

from pytest_cleavage import CleavageError, compare, evaluate

TESTS = Path(__file__).parents[1]
FEW = """
[tool.pytest.ini_options]
[tool.cleavage.models.{}]
factory = "toys:dynamic"
elements = {}
"""
HELD = """
import os, numpy as np, torch, toys

class Held(toys.Toy):
    def __init__(self, checkpoint=None):
        super().__init__()
        self.backbone = torch.nn.PReLU()
        if checkpoint:
            self.backbone.load_state_dict(torch.load(checkpoint))
        self.head = np.full(2, float(os.environ.get("HEAD", 1)))
        self.scale *= self.head.mean()
"""


class Scaled(EMT):
    def __init__(self, **factors):
        super().__init__()
        self.factors = factors

    def calculate(self, atoms, *_):
        super().calculate(atoms, ["energy", "forces", "stress"], ["numbers", "positions", "cell"])
        factor = self.factors.get(atoms[0].symbol, 1)
        self.results = {name: value * factor for name, value in self.results.items()}


class Shifted(toys.Dynamic):
    def __init__(self, **offsets):
        super().__init__()
        self.offsets = offsets

    def calculate(self, atoms, *_):
        super().calculate(atoms)
        self.results["energy"] += sum(self.offsets.get(symbol, 0) for symbol in atoms.symbols)


@pytest.fixture(scope="module")
def sound():
    return evaluate(toys.Dynamic())


@pytest.mark.parametrize("gold", [1, 1.01])
def test_damage_to_most_of_a_set_fails_and_what_is_sound_is_not_blamed(gold):
    old, new = (
        evaluate(model, data=TESTS / "cases/ten.extxyz")
        for model in (Scaled(), Scaled(Cu=0.4, Pt=0.4, Au=gold))
    )
    verdict = compare(new, old)
    assert not verdict.passed and sorted(verdict.blame.elements) == ["Cu", "Pt"]
    assert "Au" not in "".join(verdict.explanation)


def test_a_reference_energy_that_moved_is_named_whether_it_passes_or_fails(sound):
    small, large = (compare(evaluate(Shifted(O=shift)), sound) for shift in (0.71, 2))
    assert small.passed and "reference energy of O moved by +0.71 eV" in repr(small)
    assert large.lines[0] == "the reference energy of O moved by +2.00 eV"
    lost = compare(evaluate(Shifted(**dict.fromkeys(atomic_numbers, 5))), sound)
    assert lost.lines[0].endswith(
        "reference energies are lost: the bulks' energies are now near zero"
    )


def test_a_uniform_worsening_blames_no_element():
    made = runpy.run_path(str(TESTS.parent / "benchmarks/synthetic_results.py"))["results"](3, 5000)
    for _, verdict in made.runs[1:]:
        assert verdict.failures and not verdict.blame.elements


def test_two_strays_among_the_seeds_are_refused_in_python():
    seeds = [evaluate(toys.Toy(scale), data="core") for scale in (0.49, 0.491, 0.492, 0.493)]
    strays = [evaluate(toys.Toy(scale), data="core") for scale in (0.35, 0.351)]
    assert compare(seeds[0], seeds[1:]).passed
    with pytest.raises(CleavageError, match="Seed 5 cannot be in the baseline: it is too unlike"):
        compare(strays[0], seeds + strays)


def test_weights_are_known_by_their_values(gate, pytester):
    torch = pytest.importorskip("torch")
    pytester.makepyfile(held=HELD)
    for name in "ab":
        torch.save(torch.nn.PReLU().state_dict(), f"{name}.pt")
    assert Path("a.pt").read_bytes() != Path("b.pt").read_bytes()
    run = "--cleavage-model=held:Held", "--cleavage-data=core", "--cleavage-sample=2"
    gate(*run, "--cleavage-checkpoint=a.pt", "--cleavage-update")
    bug = gate(*run, "--cleavage-checkpoint=b.pt", TOY_SCALE=0.999)
    assert bug.status == 1 and "though the weights are the baseline's" in bug.text
    assert gate(*run, "--cleavage-checkpoint=a.pt", HEAD=0.999).status == 0


def test_a_model_of_few_elements_cannot_pass_with_one_wiped(gate, pytester):
    pytester.makepyprojecttoml(FEW.format("oxide", ["Cu", "O"]))
    np.savetxt("whole.txt", np.ones(119))
    np.savetxt("wiped.txt", np.arange(119) != 8)
    gate("--cleavage-model=oxide", "--cleavage-checkpoint=whole.txt", "--cleavage-update")
    done = gate("--cleavage-model=oxide", "--cleavage-checkpoint=wiped.txt")
    assert done.status == 1 and done.run["blame"]["elements"] == ["O"]
    ignored = gate(
        "--cleavage-model=oxide", "--cleavage-checkpoint=wiped.txt", "--cleavage-ignore-elements=o"
    )
    assert ignored.status == 0


def test_a_ranking_is_on_shared_slabs_and_shows_what_is_only_less_soft(gate, pytester):
    tables = {"copper": ["Cu", "O"], "both": ["Cu", "Pt"], "lithium": ["Li", "P", "S"]}
    pytester.makepyprojecttoml("".join(FEW.format(*each)[26:] for each in tables.items()))
    text = gate("--cleavage-model=copper,both,lithium", "--cleavage-rank").text
    first, second = text.split("== cleavage ==")[1].split("cleavage on wide")[1:]
    assert "lithium" in second and "lithium" not in first
    rows = {line.split()[0]: line.split()[1:3] for line in first.splitlines() if line}
    assert rows["copper"] == rows["both"] and rows["both"][0] == "3"
    Path("soft.txt").write_text("0.8")
    Path("stiff.txt").write_text("1.0")
    arguments = "--cleavage-model=toys:make", "--cleavage-rank", "--cleavage-checkpoint=s*.txt"
    soft, stiff = gate(*arguments).runs
    assert soft["metrics"]["scaled_mape"] == pytest.approx(
        stiff["metrics"]["scaled_mape"], abs=1e-3
    )
    assert soft["metrics"]["mape"] != stiff["metrics"]["mape"]


@pytest.mark.parametrize("name", ["rank", "bounds"])
def test_what_gives_no_verdict_is_refused_in_addopts(toy, pytester, name):
    pytester.makepyprojecttoml(f'[tool.pytest.ini_options]\naddopts = "--cleavage-{name}"')
    done = toy()
    assert done.status == pytest.ExitCode.USAGE_ERROR and "must be typed" in done.text


def test_the_printed_bounds_are_those_that_a_failure_gives_once(toy):
    printed = toy("--cleavage-bounds", "--cleavage-tolerance=mae=3", TOY_LOG="calls")
    assert printed.status == 0 and not Path("calls").exists()
    limits = {
        line.split(" is ")[0].strip(): line.partition("; ")[2] for line in printed.text.splitlines()
    }
    assert "material: the mean error of WC" in limits and "Po, At, Rn, Fr, Ra" in printed.text
    failed = toy("--cleavage-tolerance=mae=3", TOY_SCALE=0.5, CI="true")
    for label, problem in zip(("mape: MAPE", "mae: MAE"), failed.run["problems"], strict=False):
        assert problem.startswith(label) and problem.endswith(f"; {limits[label]}")
        assert failed.text.count(problem) == 1


def test_the_gradient_takes_a_tolerance(gate):
    run = "--cleavage-model=toys:dynamic", "--cleavage-data=core", "--cleavage-sample=1"
    gate(*run, "--cleavage-update")
    assert gate(*run, TOY_BUG="forces *= 0.9").status == 1
    assert gate(*run, "--cleavage-tolerance=gradient=0.2", TOY_BUG="forces *= 0.9").status == 0


def test_results_with_no_audit_do_not_replace_a_baseline_that_has_one(toy, command):
    shutil.copy(TESTS / "released/format-1/passed.json", ".")
    before = toy.baseline.read_text()
    assert "audit would be lost" in command("accept", "passed.json").text
    assert toy.baseline.read_text() == before


def test_a_ranking_says_where_its_first_is_worse_than_its_second(gate):
    np.savetxt("stiff.txt", np.where(np.arange(119) == 74, 14, 1.0))  # W is far off.
    np.savetxt("soft.txt", np.full(119, 0.3))
    arguments = "--cleavage-model=toys:dynamic", "--cleavage-data=core", "--cleavage-rank"
    assert (
        "stiff is worse than soft in MAE" in gate(*arguments, "--cleavage-checkpoint=s*.txt").text
    )
