"""The same weights must give the same answers; new ones are asked other questions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ase.data import atomic_numbers

RELEASED = Path(__file__).parents[1] / "released/format-1/baselines"
SAMPLE = "--cleavage-sample=6"


def save_weights(name, scale=1.0, noise=0.0, seed=0, **elements):
    strengths = scale * (1 + noise * np.random.default_rng(seed).normal(size=119))
    for symbol, strength in elements.items():
        strengths[atomic_numbers[symbol]] = strength
    Path(name).parent.mkdir(exist_ok=True)
    np.savetxt(name, strengths)
    return f"--cleavage-checkpoint={name}"


def failed(done):
    return {finding["what"] for finding in done.run["findings"] if finding["status"] == "failed"}


@pytest.fixture
def dynamic(gate):
    """A toy with forces, and its baseline on a sample of the default set."""

    def run(weights, *arguments, **environment):
        return gate("--cleavage-model=toys:dynamic", SAMPLE, weights, *arguments, **environment)

    run.same = save_weights("same.txt")
    run.first = run(run.same, "--cleavage-update")
    assert run.first.status == 0, run.first
    return run


def test_the_default_run_has_forces_and_says_what_it_covered(dynamic):
    done = dynamic(dynamic.same, "-n2")
    assert (done.status, done.run["data"]) == (0, "wide")
    assert "slabs and 94 elements" in done.text
    structures, references = done.run["audit"]["structures"], done.run["reference_forces"]
    scored = references.keys() - done.run["model_labelled"]
    errors = [abs(np.subtract(structures[n]["forces"], references[n])) for n in scored]
    assert len(errors) > 25
    assert done.run["metrics"]["force_mae"] == pytest.approx(np.vstack(errors).mean(), abs=1e-4)


@pytest.mark.parametrize(
    ("bug", "if_same", "if_new"),
    [
        ("forces *= np.nan", {"forces", "properties"}, {"forces", "properties"}),
        ("del forces", {"forces", "properties"}, {"forces", "properties"}),
        ("del stress", {"stress", "properties"}, {"stress", "properties"}),
        ("forces *= 0.9", {"force_drift", "gradient"}, {"gradient"}),
        ("stress *= -1", {"stress_drift", "gradient"}, {"gradient"}),
        ("energy += 3 * len(atoms)", {"energy_drift", "bulk_energy"}, {"bulk_energy"}),
        ("energy += np.nan if 94 in atoms.numbers else 0", {"elements"}, {"elements"}),
        ("energy += 0.01 * (94 in atoms.numbers)", {"energy_drift"}, set()),
    ],
)
def test_a_bug_under_the_same_weights_and_under_new_ones(dynamic, bug, if_same, if_new):
    assert failed(dynamic(dynamic.same, TOY_BUG=bug)) == if_same
    assert failed(dynamic(save_weights("new.txt", noise=0.001), TOY_BUG=bug)) == if_new


def test_an_improvement_fails_only_if_the_weights_cannot_explain_it(dynamic):
    scaled = "energy += 0.02 * (energy + 3 * len(atoms)); forces *= 1.02; stress *= 1.02"
    sign = -1 if dynamic(save_weights("up.txt", 1.02)).run["changes"]["mape"] > 0 else 1
    scaled = scaled.replace("0.02", str(0.02 * sign)).replace("1.02", str(1 + 0.02 * sign))
    by_code = dynamic(dynamic.same, TOY_BUG=scaled)
    by_weights = dynamic(save_weights("new.txt", 1 + 0.02 * sign))
    assert by_code.run["predictions"] == pytest.approx(by_weights.run["predictions"])
    assert by_code.run["changes"]["mape"] < 0
    assert "though the weights are the baseline's" in by_code.text
    assert "drift" in failed(by_code) and "drift" not in failed(by_weights)


@pytest.mark.parametrize("bug", ["forces *= np.nan", "del forces"])
def test_a_model_without_its_forces_does_not_replace_the_baseline(dynamic, bug):
    assert failed(dynamic(dynamic.same, "--cleavage-update", TOY_BUG=bug)) == {"forces"}


def test_a_calculator_with_no_forces_is_gated_on_energies_and_told_so(toy):
    done = toy()
    assert done.status == 0
    assert "gated on energies alone" in done.text
    assert "would go unseen; to cover them, run once with --cleavage-data=wide" in done.text


def test_users_tests_get_forces_and_stress(gate, pytester):
    pytester.makepyfile(
        """
        import pytest, toys
        from ase.build import bulk
        from pytest_cleavage import CleavageError

        def test_forces(cleavage_model):
            atoms = bulk("Cu", cubic=True)
            atoms.rattle(0.1)
            if cleavage_model.name == "toys.make":
                with pytest.raises(CleavageError, match="gave no forces for structure 0"):
                    cleavage_model.forces([atoms])
                return
            atoms.calc = toys.Dynamic()
            assert cleavage_model.forces([atoms])[0] == pytest.approx(atoms.get_forces())
            assert cleavage_model.stresses([atoms])[0] == pytest.approx(atoms.get_stress())
        """
    )
    done = gate(
        "--cleavage-model=toys:make,toys:dynamic", "--cleavage-sample=1", "--cleavage-update"
    )
    assert (done.status, "6 passed" in done.text) == (0, True), done


def test_a_bug_that_the_fast_path_skips_is_found_and_the_calculator_is_right(gate, pytester):
    pytester.makepyfile(
        skips="""
        import toys
        from pytest_cleavage.models.adapter import Adapter

        class Skips(Adapter):
            shortcuts = {"energy-only", "batch"}

            def forward(self, structures):
                return [toys.bond_energy(atoms) - 3 * len(atoms) for atoms in structures]

        def make():
            return Skips(toys.Dynamic())
        """
    )
    arguments = "--cleavage-model=skips:make", "--cleavage-data=core"
    assert gate(*arguments, "--cleavage-update").run["path"] == "fast"
    bug = {"TOY_BUG": "energy += 5 * (len(atoms) > 14)"}
    done = gate(*arguments, "-n2", **bug)
    assert (done.status, done.run["path"]) == (1, "plain")
    assert "the fast path differs from the calculator" in done.run["why_plain"]
    assert "audit" in failed(done)
    assert done.run["predictions"] == gate(*arguments, "--cleavage-plain", **bug).run["predictions"]
    assert gate(*arguments, "--cleavage-update", **bug).status == 0
    assert gate(*arguments, **bug).status == 0


@pytest.mark.slow
def test_seeds_widen_the_gate_by_their_spread(gate, command):
    def run(*arguments):
        return gate("--cleavage-model=toys:dynamic", "--cleavage-data=core", *arguments)

    for seed, scale in enumerate([0.7, 0.66, 0.62]):
        save_weights(f"seeds/{seed}.txt", scale, 0.002, seed)
    another = save_weights("another.txt", 0.59, 0.002, 9)
    run("--cleavage-checkpoint=seeds/0.txt", "--cleavage-update")
    alone = run(another)
    assert "mape" in failed(alone) and "--cleavage-checkpoint='seeds/*'" in alone.text

    stored = run("--cleavage-checkpoint=seeds/*", "--cleavage-update")
    assert (stored.status, "as one of 3 seeds" in stored.text) == (0, True), stored
    assert run(another).status == 0
    assert "mape" in failed(run(another, "--cleavage-tolerance=mape=0.25"))
    assert "mape" in failed(run(save_weights("poor.txt", 0.45)))
    assert "drift" in failed(
        gate(
            "--cleavage-model=toys:dynamic",
            "--cleavage-checkpoint=seeds/2.txt",
            TOY_BUG="energy *= 1.001",
        )
    )

    baseline = Path("baselines/cleavage/core/toys.dynamic.json")
    before = baseline.read_text()
    save_weights("seeds/stray.txt", 0.2)
    assert (
        "too unlike the other seeds"
        in run("--cleavage-checkpoint=seeds/*", "--cleavage-update").text
    )
    assert command("accept", "--seeds").status == 1
    assert baseline.read_text() == before


def test_a_released_baseline_goes_on_gating_and_says_how_to_get_the_rest(gate, pytester):
    shutil.copytree(RELEASED, "baselines")
    model = "--cleavage-model=toys:make"
    done = gate(model, "--cleavage-suite=cleavage,adhesion")
    assert [(run["data"], run["passed"]) for run in done.runs] == [("core", True), ("frozen", True)]
    assert "the baseline has no audit" in done.text and "--cleavage-update" in done.text
    assert "mape" in failed(gate(model, TOY_SCALE=0.5))
    assert "material" in failed(gate(model, TOY_ON="Al8", TOY_FAULT=-3))
    against = gate(
        "--cleavage-model=toys:bare", f"--cleavage-against={RELEASED.parent}/passed.json"
    )
    assert (against.status, against.run["data"]) == (0, "core")

    assert gate(model, "--cleavage-data=wide", "--cleavage-update").status == 0
    assert gate(model).run["data"] == "wide"
    assert json.loads(Path("baselines/cleavage/core/toys.make.json").read_text())["format"] == 1


@pytest.mark.slow
def test_the_modules_of_an_unknown_calculator_tell_the_kind(gate, pytester):
    pytest.importorskip("torch")
    pytester.makepyfile(
        held="""
        import os, torch, toys

        class Held(toys.Toy):
            def __init__(self):
                super().__init__()
                self.parts = [torch.nn.PReLU()]
                if os.environ.get("UNUSED_HEAD"):
                    self.head = torch.nn.Linear(9, 1)
        """
    )
    arguments = "--cleavage-model=held:Held", "--cleavage-data=core", "--cleavage-sample=4"
    assert gate(*arguments, "--cleavage-update").status == 0
    assert "drift" in failed(gate(*arguments, TOY_SCALE=1.001))
    random = gate(*arguments, "-n2", UNUSED_HEAD=1)
    assert (random.status, "the weights cannot be told" in random.text) == (0, True), random
