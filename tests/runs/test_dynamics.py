"""The dynamics suite, with EMT and faults planted in it."""

import json

import ase.io
import dynamics_loop
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from ase.data import atomic_numbers

from pytest_cleavage import compare, evaluate, suites
from pytest_cleavage.cli import main
from pytest_cleavage.core import melting
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.models import dynamics
from pytest_cleavage.models.adapter import Adapter

FAULTY = """
import os
import numpy as np
from ase.calculators.emt import EMT

class Faulty(EMT):
    def calculate(self, atoms, properties, changes):
        super().calculate(atoms, properties, changes)
        if set(atoms.symbols) == {"Cu"} and len(atoms) == 16 and atoms.cell[2, 2] > 15:
            heights = np.sort(atoms.positions[:, 2])
            if np.ptp(heights[-4:]) > 1e-6:  # Only once the atoms have moved.
                exec(os.environ.get("BUG", ""), {"atoms": atoms, "np": np}, self.results)
"""
CU = "Cu/1,1,1/0"


@pytest.fixture(scope="module")
def slabs(tmp_path_factory):
    path = tmp_path_factory.mktemp("emt") / "emt.extxyz"
    options = "--only=Al,Cu", "--calculator=ase.calculators.emt:EMT", "--thickness=8"
    assert main(["build", "core", *options, "-o", str(path)]) == 0
    return path


@pytest.fixture(scope="module")
def sound(slabs):
    return evaluate(EMT(), "dynamics", slabs, elements=["Cu"])


def heated(path):
    return suites.get("dynamics").open(Source(str(path)))


def in_turn(batch):
    return Adapter(EMT()).forces_in_turn(batch)


def test_the_ranges_are_the_plain_loops_alone_and_in_a_batch(slabs):
    sound, dataset = evaluate(EMT(), "dynamics", slabs), heated(slabs)
    frames = [each.atoms() for each in dataset.stored]
    for atoms, row in zip(frames, sound.rows, strict=True):
        atoms.info = {"id": row["id"], "kelvin": row["kelvin"]}
    loop = dynamics_loop.loop(frames, EMT())
    assert list(loop) == ["Al/1,1,1/0", CU] and sound.predictions == pytest.approx(loop, abs=1e-5)
    together = dynamics.integrate(dataset.stored, in_turn, 150, 0)
    ranges = [each.trajectory.energy_range for each in together]
    assert ranges == pytest.approx(list(loop.values()), abs=1e-5)
    assert sound.metrics["survived"] == 100 and 0.01 < sound.metrics["worst_range"] < 0.5


@pytest.mark.parametrize(
    ("bug", "check", "said"),
    [
        ("forces *= 0.9", "conservation", "are not its slope"),
        ("energy += 0.05 * np.floor(20 * atoms.positions[0, 0] % 2)", "conservation", "rose from"),
        ("forces[atoms.positions[:, 2].argmax(), 2] += 3", "survival", "lost an atom"),
        ("forces[0, 0] = np.nan", "survival", "gave NaN by step 1 at 951 K"),
        ("forces[0] = 1e30", "survival", "blew up"),
    ],
)
def test_a_fault_that_only_moving_atoms_show(sound, slabs, monkeypatch, tmp_path, bug, check, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BUG", bug)
    exec(FAULTY, names := {})
    verdict = compare(evaluate(names["Faulty"](), "dynamics", slabs, elements=["Cu"]), sound)
    assert (check, CU) in [(each.what, each.subject) for each in verdict.failures]
    assert {each.subject for each in verdict.failures} == {CU} and said in str(verdict)
    (path,) = tmp_path.glob("cleavage-failures/*.extxyz")
    steps = [atoms.info["step"] for atoms in ase.io.read(path, ":")]
    assert len(steps) > 1 and steps == list(range(steps[0], steps[-1] + 1))


def test_other_trajectories_of_the_same_model_pass(sound, slabs, monkeypatch):
    for seed in (1, 2):
        monkeypatch.setattr(dynamics, "SEED", seed)
        again = evaluate(EMT(), "dynamics", slabs, elements=["Cu"])
        assert again.predictions != sound.predictions and compare(again, sound).passed


def test_a_slab_in_trouble_does_not_disturb_its_batch_mates(slabs):
    def failing(batch):
        found = zip(batch, in_turn(batch), strict=True)
        return [(e, f * np.nan if slab.numbers[0] == 13 else f) for slab, (e, f) in found]

    stored = heated(slabs).stored
    spoilt, other = dynamics.integrate(stored, failing, 20, 0)
    assert spoilt.trajectory.trouble == "gave NaN"
    assert [other] == dynamics.integrate(Batch.of([stored[1]]), in_turn, 20, 0)


def test_fixed_atoms_stay_where_they_are(slabs, tmp_path):
    frames = ase.io.read(slabs, ":")[-2:]
    frames[0].set_constraint(FixAtoms([frames[0].positions[:, 2].argmin()]))
    ase.io.write(path := tmp_path / "fixed.extxyz", frames)
    start, seen = heated(path).stored[0], []
    dynamics.integrate(Batch.of([start]), lambda b: seen.append(b.positions) or in_turn(b), 5, 30)
    moved = (seen[-1] != start.positions).any(axis=1)
    assert (~moved).sum() == 4 and (moved == ~start.fixed.all(axis=1)).all()


def test_the_temperature_follows_the_elements():
    def kelvin(*symbols):
        return melting.safe_temperature(np.array([atomic_numbers[each] for each in symbols]))

    assert [kelvin("Al"), kelvin("W"), kelvin("Mg", "O"), kelvin("Cs")] == [653, 1200, 646, 300]
    assert kelvin("Ar") == 59


def test_a_gate_with_workers_resume_timing_and_known_trouble(gate, pytester, slabs):
    pytester.makepyfile(faulty=FAULTY)
    chosen = (
        "--cleavage-model=faulty:Faulty",
        "--cleavage-suite=dynamics",
        f"--cleavage-data={slabs}",
    )
    bug = {"BUG": "forces[0] = 1e30"}
    first = gate(*chosen, "--cleavage-update", **bug)
    assert first.status == 0 and f"did not survive: {CU} blew up" in first.text
    stored = json.loads((pytester.path / "baselines/dynamics/emt/faulty.Faulty.json").read_text())
    assert stored["trajectories"][CU]["frames"] == ""
    assert gate(*chosen, "-k", "1of2", **bug).status != 0
    more = "--cleavage-resume", "--cleavage-html=report.html", "--benchmark-json=t.json"
    again = gate(*chosen, "-n2", *more, **bug)
    assert again.status == 0 and again.run["predictions"] == first.run["predictions"], again
    assert "blew up by step" in (pytester.path / "report.html").read_text()
    assert json.loads((pytester.path / "t.json").read_text())["benchmarks"]
