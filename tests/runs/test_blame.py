"""A red gate names what caused it, and `worst` writes those slabs and their relatives."""

from pathlib import Path

import ase.io
import numpy as np
import pytest
import samples
import toys
from ase.data import atomic_numbers

import pytest_cleavage
from pytest_cleavage.core import reduce
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import relatives


def result(data="core", noise=0.0, seed=0, **strengths):
    weights = 1 + noise * np.random.default_rng(seed).normal(size=119)
    for symbol, strength in strengths.items():
        weights[atomic_numbers[symbol]] = strength
    return pytest_cleavage.evaluate(toys.Dynamic(weights), data=data)


@pytest.fixture(scope="module")
def sound():
    return {data: result(data) for data in ("core", "wide")}


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("data", "damaged"), [("core", ["Cu"]), ("core", ["Mg"]), ("wide", ["Li", "Sn"])]
)
def test_the_damaged_elements_are_blamed_and_their_partners_are_not(sound, data, damaged, noise):
    verdict = pytest_cleavage.compare(
        result(data, noise, **dict.fromkeys(damaged, 6.0)), sound[data]
    )
    assert not verdict.passed
    assert sorted(verdict.blame.elements) == damaged
    assert all(any(symbol in name for symbol in damaged) for name in verdict.blame.materials[:1])


def test_materials_come_by_their_share_and_only_slabs_that_got_worse_are_listed(sound):
    new, old = result(W=0.0, C=0.0, Al=1.1), sound["core"]
    verdict = pytest_cleavage.compare(new, old, tolerances={"mae": 0.1, "mape": 99})
    assert verdict.blame.materials[0] == "WC"
    assert verdict.blame.elements[:2] == ["C", "W"]
    truth = {row["id"]: row["reference"] for row in new.rows}
    errors = [{row: abs(x - truth[row]) for row, x in r.predictions.items()} for r in (old, new)]
    assert any(errors[1][row] < errors[0][row] - 1 for row in truth)
    assert all(errors[1][row] > errors[0][row] for row in verdict.blame.rows)
    rise = {row: errors[1][row] - errors[0][row] for row in truth}
    share = sum(x for row, x in rise.items() if row.startswith("WC/")) / sum(rise.values())
    assert f"by their share of the rise in MAE: WC {share:.0%}" in repr(verdict)


def test_an_element_that_broke_under_a_common_factor_is_still_blamed(sound):
    weights = np.full(119, 0.6)
    weights[atomic_numbers["Cl"]] = 0
    verdict = pytest_cleavage.compare(
        pytest_cleavage.evaluate(toys.Dynamic(weights)), sound["wide"]
    )
    assert "one factor explains" in repr(verdict) and verdict.blame.elements == ["Cl"]


@pytest.mark.parametrize(("tolerances", "broadly"), [({"mae": 0.01}, True), ({"mae": 99}, False)])
def test_an_element_is_not_the_cause_of_a_rise_that_it_has_little_part_in(
    sound, tolerances, broadly
):
    weights = np.full(119, 0.9)
    weights[[atomic_numbers[symbol] for symbol in ("Ar", "Kr", "Xe")]] = 30
    result = pytest_cleavage.evaluate(toys.Dynamic(weights))
    cause = pytest_cleavage.compare(result, sound["wide"], tolerances=tolerances).lines[0]
    assert " Kr" in cause and ("of 84 materials; standing out" in cause) == broadly, cause


def test_the_one_thing_that_fails_beside_a_broad_rise_is_named(sound):
    old, new = result("wide", noise=0.1, seed=1), sound["wide"]  # This noise lowers the toy's MAE.
    loose = dict.fromkeys(("mape", "material", "force_change"), 999)
    strict = pytest_cleavage.compare(new, old, tolerances=loose | {"bulk_energy": 0.01})
    moved = next(each for each in strict.failures if each.what == "bulk_energy")
    barely = {"bulk_energy": 0.0099 * moved.share_of_bound, "mae": 0.01}
    cause = pytest_cleavage.compare(new, old, tolerances=loose | barely).lines[0]
    assert cause.endswith(f" materials; standing out: {moved.subject}")


def test_a_systematic_error_is_called_one(toy):
    done = toy(TOY_SCALE=0.1)
    assert "the error is systematic: 100% of the slabs are too low" in done.text
    assert "one factor explains 100% of the change: the values are 0.1 times" in done.text
    assert done.run["blame"]["elements"] == []
    assert done.run["metrics"]["bias"] < -90 and done.run["metrics"]["slope"] < 0.1
    assert "is systematic" not in toy().text


@pytest.mark.parametrize(
    ("formula", "moved"),
    [("Al8", "the slabs' energies moved"), ("Al", "the bulks' energies moved")],
)
def test_it_says_whether_the_slab_or_the_bulk_moved(toy, formula, moved):
    done = toy(TOY_ON=formula, TOY_FAULT=3)
    assert moved in done.text
    assert done.run["blame"]["materials"] == ["Al"]


def test_a_much_better_model_is_told_how_to_keep_its_gain(toy):
    assert "improved" not in toy().text
    toy("--cleavage-update", TOY_SCALE=0.5)
    better = toy("--cleavage-tolerance=bulk_energy=9", TOY_SCALE=0.65)
    assert better.status == 0 and "The model improved. To hold later ones to it" in better.text


def test_the_terminal_ends_on_the_verdict(toy):
    *_, verdict, counts = toy(TOY_SCALE=0.5).text.strip().splitlines()
    assert verdict.startswith("Gate failed (mape, mae") and "1 failed" in counts
    assert toy().text.strip().splitlines()[-2] == "Gate passed"


def test_worst_writes_a_set_that_runs_and_relatives_that_are_not_in_it(toy, command):
    failed = toy(TOY_ON="Al8,Cu6", TOY_FAULT=3).run
    done = command("worst", "-n", 5, "-o", "worst.extxyz", "--relatives", "train.extxyz")
    assert done.status == 0
    again = toy("--cleavage-data=worst.extxyz", TOY_ON="Al8,Cu6", TOY_FAULT=3).run["predictions"]
    assert again == {row: failed["predictions"][row] for row in ("Al/1,1,0/0", "Cu/1,0,0/0")}
    made = ase.io.read("train.extxyz", ":")
    assert {"thicker_slab", "thinner_slab", "rattled_bulk"} < {a.info["config_type"] for a in made}
    tests = [reduce.primitive(Structure.of(a)) for pair in samples.pairs("Al", "Cu") for a in pair]
    for atoms in made:
        assert not any(reduce.same_crystal(reduce.primitive(Structure.of(atoms)), t) for t in tests)
    before = Path("worst.extxyz").read_text()
    assert "exists" in command("worst", "-o", "worst.extxyz").text
    assert Path("worst.extxyz").read_text() == before
    assert command("worst", "--by=error", "-n", 2, "-o", "large.xyz").status == 0
    assert len(ase.io.read("large.xyz", ":")) == 4


def test_another_thickness_is_the_same_surface(monkeypatch):
    """So a local potential gives it the same cleavage energy."""
    monkeypatch.setattr(relatives, "_strained", lambda structure, random: structure)
    dataset, checked = samples.open_set("wide"), 0
    for row in range(0, len(dataset.table), 3):
        slab, bulk = dataset.structures(row)
        made = dict(relatives.of(slab, bulk, np.random.default_rng(0)))
        per_atom = toys.bond_energy(bulk.atoms()) / len(bulk)
        thicker = made["thicker slab"]
        excess = [toys.bond_energy(s.atoms()) - len(s) * per_atom for s in (slab, thicker)]
        assert len(made["thinner slab"]) < len(slab) < len(thicker)
        assert excess[1] == pytest.approx(excess[0], abs=0.01), dataset.table.ids[row]
        checked += 1
    assert checked > 60
