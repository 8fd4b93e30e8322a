"""Shortcuts are taken only where they are declared and the probes bear them out."""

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
    assert done.run["path"] == "plain"
    assert f"{probe} probe" in done.run["why_plain"]
    assert all("it held in the baseline" in problem for problem in done.run["problems"])
    assert done.run["predictions"] == pytest.approx(by_hand(doubled), abs=1e-4)

    assert gate(*arguments, "--cleavage-update").status == 0
    assert gate(*arguments).status == 0


def test_an_unknown_calculator_gets_one_call_for_every_structure(toy):
    done = toy(TOY_LOG="calls")
    assert (done.status, done.run["path"]) == (0, "plain")
    checks = len(done.run["probe_energies"]) + 2 + len(done.run["audit"]["structures"]) + 2
    # Many bulks repeat one another, and ASE's cache must answer for none of them.
    assert len(Path("calls").read_text().splitlines()) == 2 * 102 + checks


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
    assert run["predictions"] == json.loads(toy.baseline.read_text())["predictions"]
