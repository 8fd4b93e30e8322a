"""Shortcuts are taken only where the probes bear them out."""

import json
from pathlib import Path

import plain_loop
import pytest
import samples
import toys

TABLE = """
[tool.cleavage.models.quick]
factory = "toys.py:make"
shortcuts = ["primitive", "shared-bulk", "batch"]
"""


def by_hand(frames):
    return plain_loop.loop(frames, plain_loop.through(toys.Toy()))


@pytest.fixture
def doubled(pytester):
    """Slabs that are twice their primitive cell."""
    chosen = [(slab.repeat((2, 1, 1)), bulk) for slab, bulk in samples.pairs("Al", "AlNi")]
    samples.write_xyz(pytester.path / "doubled.extxyz", chosen)
    return [frame for pair in chosen for frame in pair]


@pytest.mark.parametrize(("fault", "probe"), [("TOY_SIZE", "supercell"), ("TOY_TILT", "rotation")])
def test_a_broken_invariance_gets_the_plain_numbers_and_fails(
    gate, pytester, doubled, monkeypatch, fault, probe
):
    pytester.makepyprojecttoml(TABLE)
    arguments = "--cleavage-model=quick", "--cleavage-data=doubled.extxyz"
    sound = gate(*arguments, "--cleavage-update").run
    assert sound["path"] == "fast"
    assert sound["predictions"] == pytest.approx(by_hand(doubled), abs=1e-4)

    monkeypatch.setenv(fault, "0.001")
    done = gate(*arguments, "--cleavage-tolerance=mape=99,mae=99")
    assert done.status == 1
    assert "batch" in done.run["shortcuts"] and "shared-bulk" not in done.run["shortcuts"]
    assert f"{probe} probe" in done.run["why_plain"]
    assert all(" in the baseline" in problem for problem in done.run["problems"])
    assert done.run["predictions"] == pytest.approx(by_hand(doubled), abs=1e-4)

    assert gate(*arguments, "--cleavage-update").status == 0
    assert gate(*arguments).status == 0


def test_an_unknown_calculator_gets_smaller_cells_and_the_plain_numbers(gate, doubled):
    done = gate("--cleavage-model=toys:make", "--cleavage-data=doubled.extxyz", TOY_LOG="calls")
    assert done.run["shortcuts"] == ["primitive", "shared-bulk"]
    assert done.run["predictions"] == pytest.approx(by_hand(doubled), abs=1e-4)
    assert "Al7Ni7" in Path("calls").read_text().split()  # Half of a stored slab.
    assert len(done.run["samples"]) == 6 + 2  # Each material has one bulk.


def test_a_failed_probe_costs_only_what_rests_on_it(gate, pytester, doubled):
    """An energy that depends on the crystal's orientation is still the same in a smaller cell."""
    pytester.makepyfile(
        turned="""
        import numpy as np, toys

        class Turned(toys.Toy):
            def calculate(self, atoms, *_):
                super().calculate(atoms)
                offsets, bonds, _ = toys.bonds_of(atoms)
                self.results["energy"] += 0.01 * (bonds * offsets[..., 2] ** 4).sum()
        """
    )
    arguments = "--cleavage-model=turned:Turned", "--cleavage-data=doubled.extxyz"
    done, plain = gate(*arguments), gate(*arguments, "--cleavage-plain").run
    assert (done.run["shortcuts"], done.run["lost_shortcuts"]) == (["primitive"], ["shared-bulk"])
    assert "went without shared-bulk: the energy changes when the cell is rotated" in done.text
    assert done.run["predictions"] == pytest.approx(plain["predictions"], abs=1e-4)


def test_no_shortcuts_is_one_call_for_every_structure(gate, pytester):
    pytester.makepyprojecttoml('[tool.cleavage.models.off]\nfactory = "toys:make"\nshortcuts = []')
    done = gate(
        "--cleavage-model=off", "--cleavage-data=core", "--cleavage-update", TOY_LOG="calls"
    )
    assert (done.status, done.run["path"]) == (0, "plain")
    whole = len(Path("calls").read_text().splitlines())
    few = gate("--cleavage-model=off", "--cleavage-data=core", "--cleavage-sample=1", TOY_LOG="few")
    # Many bulks repeat one another, and ASE's cache must answer for none of them.
    more = whole - len(Path("few").read_text().splitlines())
    assert more == 2 * (102 - len(few.run["predictions"]))


def test_an_unknown_calculator_is_probed_too(toy):
    done = toy(TOY_SIZE=1e-4)
    assert any("supercell probe" in problem for problem in done.run["problems"])
    assert any("bulk probe" in problem for problem in done.run["problems"])


def test_a_forward_pass_that_differs_from_its_calculator_is_not_used(toy, gate, pytester):
    pytester.makepyfile(
        wrong="""
        import toys
        from pytest_cleavage.models.adapter import Adapter

        class Wrong(Adapter):
            shortcuts = frozenset({"energy-only", "batch"})

            def forward(self, structures):
                return [self.plain(atoms) + 0.001 * len(structures) for atoms in structures]

        def make():
            return Wrong(toys.Toy())
        """
    )
    run = gate("--cleavage-model=wrong:make", "--cleavage-against=toys:make").run
    assert "forward probe" in run["why_plain"]
    assert run["predictions"] == pytest.approx(json.loads(toy.baseline.read_text())["predictions"])


def test_a_fault_in_batches_alone_leaves_the_forward_pass(gate, pytester):
    pytester.makepyfile(
        mates="""
        import toys
        from pytest_cleavage.models.adapter import Adapter

        class Mates(Adapter):
            shortcuts = frozenset({"energy-only", "batch", "primitive"})

            def forward(self, structures):
                return [self.plain(atoms) + 0.01 * (len(structures) - 1) for atoms in structures]

        def make():
            return Mates(toys.Toy())
        """
    )
    run = gate("--cleavage-model=mates:make", "--cleavage-sample=2").run
    assert (run["shortcuts"], run["lost_shortcuts"]) == (["energy-only", "primitive"], ["batch"])
