"""The calculator's contract in real pytest runs: in the gate, among workers, and alone."""

import json
from collections import Counter
from pathlib import Path

import pytest
import samples

from pytest_cleavage.results.baseline import Baseline

MODEL = "--cleavage-model=pairs:make"
GATE = MODEL, "--cleavage-data=two.extxyz"
LEFT_HANDED = "stress *= atoms.cell.handedness"


@pytest.fixture(autouse=True)
def _project(gate, pytester):
    Path("pairs.py").write_text((Path(__file__).parents[1] / "pairs.py").read_text())
    samples.write_xyz(pytester.path / "two.extxyz", samples.pairs("Al", "AlNi"))


def test_what_never_held_is_said_once_and_hides_nothing_else(gate):
    stored = gate(*GATE, "--cleavage-update", AFTER=LEFT_HANDED)
    assert stored.status == 0 and "in a left-handed cell (stress): the stress" in stored.text
    again = gate(*GATE, AFTER=LEFT_HANDED)
    assert again.status == 0 and "left-handed" not in again.text
    assert not Path("cleavage-failures").exists()

    worse = gate(*GATE, AFTER=f"{LEFT_HANDED} / (1 + (~atoms.pbc).sum())")
    (problem,) = worse.run["problems"]
    assert problem.startswith("invariance: with pbc ") and "left-handed" not in problem
    assert ", and was 0% in the baseline; the most allowed is 0.2%" in problem
    assert "cleavage-failures/pairs.make-invariance.extxyz" in worse.text
    assert Path("cleavage-failures/pairs.make-invariance.extxyz").exists()


def test_a_lost_property_and_a_crash_fail_and_the_slabs_still_run(gate):
    gate(*GATE, "--cleavage-update")
    lost = gate(*GATE, BEFORE="self.implemented_properties = ['energy', 'forces', 'stress']")
    assert "properties: energies: the calculator no longer declares it" in lost.text
    crashed = gate(*GATE, BEFORE="atoms.cell.rank or os._exit(7)")
    assert "invariance: surviving open axes: the model process died (exit status 7)" in crashed.text
    assert (lost.status, crashed.status, crashed.run["failures"]) == (1, 1, {})


def test_a_baseline_from_before_the_contract_still_gates_the_gradient(gate):
    gate(*GATE, "--cleavage-update")
    path = Path("baselines/cleavage/two/pairs.make.json")
    old = Baseline.read(path)
    old.contract.clear()
    old.audit.gradients.update(forces=0.0, stress=0.0)
    old.write(path)
    unseen = gate(*GATE, AFTER=LEFT_HANDED)
    assert unseen.status == 0 and "does not gate the calculator's contract" in unseen.text
    assert "gradient: the forces of the metallic" in gate(*GATE, AFTER="forces *= 0.9").text


def test_workers_divide_the_audit_and_the_contract(gate):
    logged = "print(atoms.positions.tobytes().hex(), atoms.cell, atoms.pbc, file=open('log', 'a'))"
    found = []
    for workers in "02":
        Path("log").write_text("")
        run = gate(*GATE, "--cleavage-update", f"-n{workers}", BEFORE=logged).run
        calls = Counter(Path("log").read_text().splitlines())
        found.append((json.dumps([run["contract"], run["audit"]]), calls))
    (alone, once), (divided, twice) = found
    assert alone == divided and once.total() > 130
    # Only the probes, and the shortcuts' side of the audit, are each worker's own.
    assert (twice - once).total() <= 8 + len(run["audit"]["structures"]) + 4


@pytest.mark.parametrize("workers", "02")
def test_alone_it_needs_no_baseline_and_every_case_must_hold(gate, junit, workers):
    alone = MODEL, "--cleavage-contract", f"-n{workers}", "--junitxml=junit.xml"
    assert gate(*alone, results=None).status == 0
    assert len(junit()) == 7
    done = gate(*alone, results=None, AFTER=LEFT_HANDED)
    assert [name for name, text in junit().items() if text] == ["contract[pairs.make-invariance]"]
    assert done.status == 1 and "cleavage-failures/pairs.make-invariance.extxyz" in done.text


def test_alone_it_cannot_take_the_place_of_a_gate_unseen(gate):
    assert "takes no --cleavage-json" in gate(MODEL, "--cleavage-contract").text
    hidden = gate(MODEL, results=None, PYTEST_ADDOPTS="--cleavage-contract")
    assert hidden.status == 4 and "must be typed" in hidden.text
    assert gate("--cleavage-model=pairs:none", "--cleavage-contract", results=None).status == 1
