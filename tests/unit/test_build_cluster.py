"""`build --export` and `--collect`, with EMT as the cluster's code."""

import shutil
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.calculators.espresso import Espresso, EspressoProfile
from ase.calculators.singlepoint import SinglePointCalculator

from pytest_cleavage.build import codes
from pytest_cleavage.cli import main
from pytest_cleavage.data import run_log

COLLECT = ["build", "--collect=jobs", "--result=out.*", "-o", "set.extxyz", "--labelled-by=EMT"]
ESPRESSO = Path(__file__).parents[1] / "cases/qe"
SLAB = Path("jobs/0002-AlNi_100_0")


def compute(job, change=lambda atoms: None, drift=0):
    """As a code might: atoms in another order, another origin, a turned cell."""
    atoms = ase.io.read(job / "POSCAR")
    atoms = atoms[np.random.default_rng(0).permutation(len(atoms))]
    atoms.translate([0.3, -7, 9])
    atoms.wrap()
    atoms.rotate(40, (1, 2, 3), rotate_cell=True)
    change(atoms)
    energy, forces = EMT().get_potential_energy(atoms), EMT().get_forces(atoms) + drift
    atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=forces)
    atoms.write(job / "out.extxyz")


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["build", "core", "--only=AlNi", "--export=jobs", "--format=vasp"]) == 0
    for job in Path("jobs").glob("0*"):
        compute(job)


def references(path):
    return [slab.info["ref_cleavage_energy"] for slab in ase.io.read(path, "::2")]


def test_a_round_trip_gives_what_labelling_here_gives(jobs):
    assert (SLAB / "KPOINTS").read_text().splitlines()[2:4] == ["Gamma", "10 10 1"]
    assert (SLAB / "POSCAR").read_text().splitlines()[5].split() == ["Al", "Ni"]
    assert main([*COLLECT, '--labelled-by=VASP "6"\nterm=9 \\']) == 0
    emt = "--calculator=ase.calculators.emt:EMT"
    main(["build", "core", "--only=AlNi", emt, "-o", "here.extxyz"])
    assert references("set.extxyz") == pytest.approx(references("here.extxyz"), abs=1e-8)
    info = ase.io.read("set.extxyz", 0).info
    assert (info["labelled_by"], info["term"]) == ('VASP "6" term=9 \\', 0)


@pytest.mark.parametrize("mirror", [1, -1])
def test_forces_come_back_in_the_written_order_and_frame(jobs, mirror):
    compute(SLAB, lambda atoms: atoms.set_cell(atoms.cell * [mirror, 1, 1], scale_atoms=True))
    assert main(COLLECT) == 0
    for slab in ase.io.read("set.extxyz", "::2"):
        assert abs(slab.arrays["ref_forces"]).max() > 0.05
        assert slab.arrays["ref_forces"] == pytest.approx(EMT().get_forces(slab), abs=1e-6)


@pytest.mark.parametrize("drift", [0.02, np.nan])
def test_forces_that_do_not_sum_to_zero_are_left_out(jobs, capsys, drift):
    compute(SLAB, drift=drift)
    assert main(COLLECT) == 0
    assert "The forces on AlNi/1,0,0/0 are left out" in capsys.readouterr().err
    assert ["ref_forces" in slab.arrays for slab in ase.io.read("set.extxyz", "::2")] == [0, 1, 1]


def collect_espresso(command, result, path):
    return command(
        "build", "--collect", ESPRESSO, "--result", result, "--labelled-by=QE", "-o", path
    )


def test_converged_espresso_runs_are_collected(command, tmp_path):
    assert collect_espresso(command, "ok.out", tmp_path / "set.extxyz").status == 0
    assert references(tmp_path / "set.extxyz") == pytest.approx([0.0559, 0.0439, 0.0409], abs=5e-5)


@pytest.mark.parametrize("result", ["forced.out", "stop.out"])
def test_espresso_runs_that_did_not_converge_are_refused(command, tmp_path, result):
    done = collect_espresso(command, result, tmp_path / "set.extxyz")
    assert done.status == 1 and done.text.count(f"{result} did not converge") == 6


@pytest.mark.parametrize(("result", "converged"), [("ok.out", True), ("forced.out", False)])
def test_the_output_of_ases_espresso_calculator_is_checked_too(tmp_path, result, converged):
    shutil.copy(ESPRESSO / "0002-Al_100_0" / result, tmp_path / "espresso.pwo")
    espresso = Espresso(profile=EspressoProfile("pw.x", "."), directory=tmp_path)
    assert codes.converged(espresso) == converged


def swap_two(atoms):
    pair = [list(atoms.symbols).index(symbol) for symbol in ("Al", "Ni")]
    atoms.numbers[pair] = atoms.numbers[pair[::-1]]


def append(text):
    (SLAB / "out.extxyz").write_text((SLAB / "out.extxyz").read_text() + text)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: compute(SLAB, lambda atoms: atoms.rattle(0.01)), "atoms have moved"),
        (lambda: compute(SLAB, swap_two), "atoms have moved"),
        (lambda: compute(SLAB, lambda a: a.set_cell(a.cell * 1.002, True)), "the cell differs"),
        (lambda: shutil.copy("jobs/0001-AlNi_100_bulk/out.extxyz", SLAB), "it has AlNi"),
        (lambda: shutil.copy(SLAB / "structure.extxyz", SLAB / "out.extxyz"), "holds no energy"),
        (lambda: (SLAB / "out.extxyz").unlink(), "has no out.*"),
        (lambda: (SLAB / "out.extxyz").write_text(""), "ASE cannot read"),
        (lambda: (SLAB / "out.old").touch(), "has several"),
        (lambda: append("\nconvergence NOT achieved\n"), "did not converge"),
    ],
)
def test_a_wrong_result_is_named_and_not_stored(jobs, capsys, spoil, message):
    spoil()
    assert main(COLLECT) == 1
    assert message in capsys.readouterr().err.split("  AlNi/1,0,0/0: ")[1]
    assert not Path("set.extxyz").exists()
    assert main([*COLLECT, "--skip-failed"]) == 0
    assert len(references("set.extxyz")) == 2


@pytest.mark.parametrize(
    ("text", "converged"),
    [
        ("NELM   =  60;  NELMIN= 2\n-- Iteration    1(  59) --", True),
        ("NELM   =  60;  NELMIN= 2\n-- Iteration    1(  59) --\n-- Iteration    1(  60) --", False),
        ('<i type="int" name="NELM">  3</i>' + "<scstep>" * 2, True),
        ('<i type="int" name="NELM">  3</i>' + "<scstep>" * 3, False),
        ("convergence threshold = 1.0E-06\nestimated scf accuracy < 0.00000100 Ry", True),
        ("convergence threshold = 1.0E-12\nestimated scf accuracy < 3.1E-13 Ry", True),
        ("convergence threshold = 1.0E-06\nestimated scf accuracy < 0.00000120 Ry", False),
        ("convergence threshold = 1.0E-06\nestimated scf accuracy < NaN Ry", False),
        ("convergence threshold = 1.0E-06\nestimated scf accuracy <********* Ry", False),
        ("* WARNING! SELF-CONSISTENCY CYCLE DID NOT CONVERGE", False),
        ("*Warning* max. SCF cycles performed but system has not reached the groundstate.", False),
    ],
)
def test_convergence_is_read_from_a_codes_output(text, converged):
    assert run_log.converged(text) == converged


def test_an_export_never_goes_over_another(jobs, capsys):
    assert main(["build", "core", "--only=Al", "--export=jobs"]) == 2
    assert "is not empty" in capsys.readouterr().err
    assert main(COLLECT) == 0


def test_a_format_that_needs_settings_leaves_nothing(tmp_path, capsys):
    assert main(["build", "core", "--only=Al", f"--export={tmp_path}", "--format=espresso-in"]) == 2
    assert "structure.extxyz" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
