"""`init`, `label` and --cleavage-training-set, with ASE's EMT as the teacher."""

import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np
import pytest
import samples
import toys
from ase.build import bulk, fcc100, fcc111, molecule
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms

from pytest_cleavage import compare, evaluate
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.own_data import teacher
from pytest_cleavage.own_data.ini import Ini

EMT_NAME = "ase.calculators.emt:EMT"
INIT = "init", "--model=toys:make", f"--teacher={EMT_NAME}"


def rattled(atoms, count):
    for seed in range(count):
        made = atoms.copy()
        made.set_cell(
            made.cell @ (np.eye(3) + np.random.default_rng(seed).normal(0, 0.01, (3, 3))), True
        )
        made.rattle(0.05, seed)
        yield made


def test_two_elements_become_a_gate_that_can_fail_and_nothing_is_overwritten(gate, command):
    Path("pyproject.toml").write_text('# Mine\n[tool.pytest.ini_options]\naddopts = "-q"\n')
    done = command(*INIT, "--elements=Cu,Au")
    assert done.status == 0 and "AuCu3" in done.text.replace("Cu3Au", "AuCu3"), done
    assert Path("pyproject.toml").read_text().startswith("# Mine\n[tool.pytest.ini_options]\nclea")
    passed = gate("--cleavage")
    assert passed.status == 0 and len(passed.run["predictions"]) >= 20
    assert "materials, model-labelled" in passed.text and "pytest-cleavage init" not in passed.text
    failed = gate("--cleavage", TOY_SCALE=3)
    assert failed.status == 1 and "(model-labelled " in failed.text and "DFT" not in failed.text
    assert evaluate(EMT(), data="surfaces/Au-Cu-taught.extxyz").metrics["mape"] < 1e-3

    before = {path: path.read_bytes() for path in Path().rglob("*.*") if path.is_file()}
    again = command(*INIT, "--elements=Au,Cu")
    assert again.status == 2 and "overwrites nothing" in again.text
    assert before == {path: path.read_bytes() for path in before}


def test_a_training_set_gives_its_own_slabs_and_the_crystals_behind_its_frames(gate, command):
    copper, nickel = bulk("Cu", a=3.59, cubic=True), bulk("Ni", a=3.49, cubic=True)
    frames = [copper, fcc111("Cu", (1, 1, 5), a=3.59, vacuum=7), *rattled(copper * 2, 5)]
    ase.io.write("bulks.extxyz", list(rattled(nickel, 3)))
    ase.io.write("frames.extxyz", [*frames, *rattled(nickel, 9)])
    assert (
        command("label", "frames.extxyz", f"--calculator={EMT_NAME}", "-o", "train.xyz").status == 0
    )
    done = command(*INIT, "--training-set=train.xyz")
    assert done.status == 0, done
    own, taught = gate("--cleavage").runs
    assert list(own["predictions"]) == ["Cu/1,1,1/0"] and "Cu/1,1,1/0" not in taught["predictions"]
    assert {row.split("/")[0] for row in taught["predictions"]} == {"Cu", "Ni"}
    assert own["passed"] and taught["passed"] and len(taught["predictions"]) >= 20
    assert (
        "rattled frames of a training set"
        in command("build", "bulks.extxyz", "--export=jobs", "--only=none").text
    )


def test_a_gate_that_the_project_has_is_kept(toy, gate, command):
    Path("pyproject.toml").write_text(
        '[tool.pytest.ini_options]\ncleavage_models = ["toys:make"]\n'
    )
    assert command(*INIT, "--elements=Pt").status == 0
    assert [(run["data"], run["passed"]) for run in gate("--cleavage").runs] == [
        ("core", True),
        ("Pt-taught", True),
    ]
    before = Path("pyproject.toml").read_text()
    assert (
        "sets cleavage_data otherwise, so it is unchanged" in command(*INIT, "--elements=Ag").text
    )
    assert Path("pyproject.toml").read_text() == before


def test_a_model_that_cannot_be_a_baseline_leaves_nothing(gate, command, monkeypatch):
    monkeypatch.setenv("TOY_ON", "*")
    monkeypatch.setenv("TOY_FAULT", "raise")
    before = Path("pyproject.toml").read_text()
    assert command(*INIT, "--elements=Cu").status == 2
    assert not list(Path().glob("*/*.*[nz]")) and Path("pyproject.toml").read_text() == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [([], "--elements"), (["--elements=H,He,Li,Be,B,C"], "up to 5"), (["--elements=Zz"], "'Zz'")],
)
def test_refusals(gate, command, arguments, said):
    done = command(*INIT, *arguments)
    assert done.status == 2 and said in done.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[project]\nname = "a"'),
        ("pyproject.toml", "[tool.pytest] # native\r\nstrict = false\r\n"),
        ("pytest.ini", ""),
        ("tox.ini", "[tox]\n[pytest]\naddopts = -q\n"),
        ("setup.cfg", "[tool:pytest]\n"),
        ("pytest.toml", "[pytest]\n"),
    ],
)
def test_pytest_reads_the_settings_wherever_the_project_keeps_its_own(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    ini = Ini.of(tmp_path).with_settings(
        {"cleavage_models": ["a"], "cleavage_data": ["b", "c d"], "cleavage_isolate": ["true"]}
    )
    ini.path.write_bytes(ini.text.encode())
    read = "config.getini('cleavage_models'), config.getini('cleavage_data').strip().splitlines()"
    show = f"def pytest_configure(config): print({read}, config.getini('cleavage_isolate'))"
    (tmp_path / "conftest.py").write_text(show)
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ini.path.name == name and "['a'] ['b', 'c d'] True" in done.stdout


def test_the_default_teacher_is_the_best_that_anyone_may_use():
    known = registry.known_models(Path())
    names = [spec.name for spec in teacher.best_first(known.values())]
    assert names.index("nequix-omat") < names.index("7net-l3i5") < names.index("chgnet")
    assert not {"mace-omat", "uma-m-1p1-omat24", "chgnet-r2scan"} & set(names)
    said = [
        " ".join(teacher.cautions(known["chgnet"], known["7net-0"], pair))
        for pair in (["Fe", "O"], ["Ir", "O"])
    ]
    assert "7net-0 is the better of the two" in said[1]
    assert "36% from DFT" in said[1] and ["Hubbard" in each for each in said] == [True, False]


def test_label_keeps_the_frames_and_replaces_their_labels(gate, command):
    slab = fcc100("Cu", (1, 1, 3), vacuum=6)
    slab.info = {"config_type": "mine", "dft_energy": 1.0, "virial": "1 2 3"}
    slab.set_constraint(FixAtoms([0]))
    ase.io.write("frames.extxyz", [slab, molecule("CO"), bulk("Si")])
    label = "label", "frames.extxyz", f"--calculator={EMT_NAME}", "-o", "out.extxyz"
    done = command(*label)
    assert done.status == 2 and "1 of 3 failed" in done.text and not Path("out.extxyz").exists()
    assert command(*label, "--skip-failed").status == 0
    found = ase.io.read("out.extxyz", ":")
    for atoms, given in zip(found, (slab, molecule("CO")), strict=True):
        assert atoms.info["REF_energy"] == pytest.approx(EMT().get_potential_energy(given))
        assert atoms.arrays["REF_forces"] == pytest.approx(EMT().get_forces(given), abs=1e-6)
        assert atoms.get_potential_energy() == atoms.info["REF_energy"]
        assert (atoms.pbc == given.pbc).all() and np.allclose(atoms.cell, given.cell)
    assert set(found[0].info) == {"config_type", "REF_energy", "labelled_by"}
    assert found[0].constraints[0].index.tolist() == [0]


def test_the_metrics_are_split_by_what_the_model_was_trained_on(toy):
    (slab, _), *_ = samples.pairs("Al")
    ase.io.write("train.extxyz", [slab, bulk("Ni")])
    fault = {"TOY_ON": "Al8", "TOY_FAULT": 3}
    done = toy("--cleavage-training-set=train.extxyz", "--cleavage-html=r.html", **fault)
    split = {f["subject"]: f for f in done.run["findings"] if f["what"] == "training_set"}
    assert split["trained-slabs"]["new"] != split["trained-slabs"]["old"]
    assert all(
        split[name]["new"] == split[name]["old"] for name in ("trained-elements", "untrained")
    )
    assert "materials whose slabs are in the training set (3 slabs): MAPE" in done.text
    assert "other materials of its elements (3 slabs)" in done.text
    limited = toy("--cleavage-training-set=train.extxyz", "--cleavage-limit=mape:untrained=1")
    assert limited.status == 1 and "untrained" in limited.run["problems"][0]


def test_a_thin_gate_names_init_and_evaluate_takes_elements(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = evaluate(toys.Dynamic(), elements=["Cu", "O"])
    assert {row.split("/")[0] for row in result.predictions} == {"Cu"}
    (covered,) = (note for note in compare(result, result).notes if note.startswith("covered"))
    assert "No slab holds O" in covered and "`pytest-cleavage init`" in covered
