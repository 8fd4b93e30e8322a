"""The three Hubbard-U suites through real runs, with a planted fault."""

import shutil
from pathlib import Path

import ase.io
import pytest
from ase import Atoms
from ase.build import add_adsorbate, fcc111
from u_toy import UToy


@pytest.fixture
def toy(gate, pytester):
    shutil.copy(Path(__file__).parents[1] / "u_toy.py", pytester.path)
    frames = []
    for element in ("Fe", "Ni", "Cu", "Pd"):
        slab = fcc111(element, (2, 2, 2), a=3.7, vacuum=8, periodic=True)
        covered = slab.copy()
        add_adsorbate(covered, "O", 1.8)
        for atoms in (slab, covered, Atoms("O", cell=[15, 15, 15], pbc=True)):
            atoms.info = {"ref_energy": UToy().get_potential_energy(atoms)}
            frames.append(atoms)
    ase.io.write(pytester.path / "mine.extxyz", frames)

    def run(suite, *arguments, **environment):
        data = ["--cleavage-data=mine.extxyz"] if suite in ("adsorption", "hubbard") else []
        chosen = ["--cleavage-model=u_toy.py:make", f"--cleavage-suite={suite}"]
        return gate(*chosen, *data, *arguments, **environment)

    return run


def test_a_planted_fault_fails_every_suite_and_is_named(toy):
    sound = toy("hubbard", "--cleavage-update")
    assert sound.status == 0, sound
    assert sound.text.count("does not show the Hubbard-U fault") == 3
    assert sound.runs[0]["metrics"]["mae"] == pytest.approx(0, abs=1e-4)

    faulty = toy("hubbard", U_ON="Fe")
    assert [run["passed"] for run in faulty.runs] == [False] * 3, faulty
    assert faulty.status == 1
    assert faulty.text.count("shows the Hubbard-U fault on Fe:") >= 3
    assert "MAE, U metals rose from 0.000 eV" in faulty.text
    assert "O on Fe: the class went from 'binds' to" in faulty.text
    assert "Fe-FeO: adhesion turned negative" in faulty.text
    assert "Ni-NiO: adhesion" not in faulty.text
    assert "O on Ni: the class" not in faulty.text


def test_a_cure_passes_every_suite(toy):
    assert toy("hubbard", "--cleavage-update", U_ON="Fe,Ni,W").status == 0
    cured = toy("hubbard")
    assert [run["passed"] for run in cured.runs] == [True] * 3, cured


def test_a_wrong_lone_atom_is_an_error_but_not_the_fault(toy):
    outcome = toy("adsorption", "--cleavage-update", U_ATOM=-2)
    assert outcome.run["metrics"]["bias_u"] == pytest.approx(2, abs=1e-3)
    assert outcome.run["metrics"]["excess_u"] == pytest.approx(0, abs=1e-3)
    assert "does not show the Hubbard-U fault" in outcome.text


def test_adhesion_may_fall_by_its_tolerance(toy):
    assert toy("adhesion", "--cleavage-update").status == 0
    weaker = toy("adhesion", U_ON="Ni", U=0.05)
    assert weaker.status == 1 and "Ni-NiO: adhesion fell" in weaker.text, weaker
    assert toy("adhesion", "--cleavage-tolerance=adhesion=0.5", U_ON="Ni", U=0.05).status == 0


def test_failed_structures_fail_the_run_and_leave_the_rest_scored(toy):
    outcome = toy("adhesion", "--cleavage-update", U_FAILS="Fe20")
    assert outcome.status == 1, outcome
    assert outcome.run["metrics"]["adhesion_fe"] is None
    assert outcome.run["metrics"]["adhesion_ni"] > 0
