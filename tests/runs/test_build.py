"""`pytest-cleavage build`, through the command, with ASE's EMT."""

import json
import subprocess
import sys
from pathlib import Path

import ase.io
import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms

from pytest_cleavage.cli import main

FACTORY = """
import os
from pathlib import Path
from ase.calculators.calculator import SCFError
from ase.calculators.emt import EMT
from ase.calculators.mixing import SumCalculator

class Dft(EMT):
    default_parameters = {**EMT.default_parameters, "kpts": None, "cutoff": 400}

    def calculate(self, atoms, *args):
        with open("calls", "a") as calls:
            print(len(atoms), *self.parameters["kpts"], file=calls)
        super().calculate(atoms, *args)
        self.results["energy"] *= float(os.environ.get("SCALE", 1))
        trouble = os.environ.get("TROUBLE") if len(atoms) == 8 else None
        if trouble == "kill":
            os.kill(os.getppid(), 9)
        if trouble in ("kill", "crash"):
            os._exit(3)
        if trouble == "raise":
            raise SCFError("no convergence")
        if trouble == "nan":
            self.results["energy"] = float("nan")
        self.converged = trouble != "flag"

def make():
    return Dft(cutoff=int(os.environ.get("CUTOFF", 400)), api_key="hunter2")

def summed():
    return SumCalculator([Dft(), EMT()])

def by_hand(kpts, atoms):
    return Dft(kpts=(kpts[0], len(atoms)))

def spaced():
    return Dft(kspacing=0.2)

class Lazy(Dft):
    # Forces cost another run unless they were asked for at first.
    def calculate(self, atoms, properties, changes):
        assert "stress" not in properties
        super().calculate(atoms, properties, changes)
        self.results = {key: self.results[key] for key in ("energy", *properties)}

class EnergyOnly(Lazy):
    implemented_properties = ["energy"]

def corrected(kpts, polar):
    return Dft(kpts=(polar,))

def potential():
    from pytest_cleavage.models.adapter import Adapter
    return type("Potential", (Adapter,), {})(EMT())
"""
WITH_EMT = "--calculator ase.calculators.emt:EMT -o set.extxyz"
WITH_DFT = "Cu.cif --calculator dft.py:make -o set.extxyz"
#: Those of an element, which are finer than a compound's.
MESHES = ["1 16 16 23", "6 16 16 1", "1 16 12 32", "8 16 12 1", "1 19 19 20", "5 19 19 1"]


@pytest.fixture
def build(tmp_path, monkeypatch, capfd):
    """Run the command in a folder with a crystal and a mock DFT code: (status, all output)."""
    monkeypatch.chdir(tmp_path)
    bulk("Cu", a=3.6).write("Cu.cif")
    Path("dft.py").write_text(FACTORY)

    def run(arguments):
        Path("calls").write_text("")
        status = main(["build", *arguments.split()])
        return status, "".join(capfd.readouterr())

    return run


def calls():
    return Path("calls").read_text().splitlines()


def slabs():
    return ase.io.read("set.extxyz", "::2")


def test_references_are_those_of_a_slab_that_ase_builds(build):
    assert build(f"Cu.cif {WITH_EMT} --thickness 14 --vacuum 10")[0] == 0
    slab = fcc111("Cu", (1, 1, 7), a=3.6, vacuum=5, periodic=True)
    excess = EMT().get_potential_energy(slab) - 7 * EMT().get_potential_energy(bulk("Cu", a=3.6))
    made = slabs()[2]
    assert made.info["ref_cleavage_energy"] == pytest.approx(excess / 2 / slab.cell.area(2))
    assert made.get_volume() == pytest.approx(slab.get_volume())
    assert made.info["labelled_by"] == "ase.calculators.emt.EMT, no k-mesh"


def test_the_gate_takes_the_set_and_its_labeller_scores_no_error(gate, command):
    built = command("build", "core", "--only=AlNi,Cu", *WITH_EMT.split(), "--labelled-by=my EMT")
    assert built.status == 0
    done = gate(
        "--cleavage-model=ase.calculators.emt:EMT",
        "--cleavage-data=set.extxyz",
        "--cleavage-update",
    )
    assert done.status == 0 and "labelled by my EMT" in done.text
    assert len(done.run["predictions"]) == 6 and done.run["metrics"]["mape"] < 1e-3


def test_a_slab_and_its_bulk_get_the_same_mesh_and_the_settings_are_recorded(build):
    assert build(WITH_DFT)[0] == 0
    assert calls() == MESHES
    assert "'cutoff': 400" in slabs()[0].info["settings"]
    assert "hunter2" not in Path("set.extxyz").read_text()


def test_the_mesh_reaches_a_calculator_in_a_sum(build):
    assert build(WITH_DFT.replace("make", "summed"))[0] == 0
    assert calls() == MESHES


def test_a_factory_may_take_the_mesh_and_the_atoms(build):
    assert build(WITH_DFT.replace("make", "by_hand"))[0] == 0
    assert calls()[:2] == ["1 16 1", "6 16 6"]


@pytest.mark.parametrize("factory", ["Lazy", "summed", "potential"])
def test_slabs_get_forces_at_no_further_cost(build, factory):
    assert "3 with forces" in build(WITH_DFT.replace("make", factory))[1]
    assert calls() == ([] if factory == "potential" else MESHES)
    for slab in slabs():
        forces = EMT().get_forces(slab) * (2 if factory == "summed" else 1)
        assert slab.arrays["ref_forces"] == pytest.approx(forces, abs=1e-8)


def test_a_calculator_with_no_forces_gives_energies(build):
    assert (
        "3 slabs to set.extxyz, 0 with forces" in build(WITH_DFT.replace("make", "EnergyOnly"))[1]
    )
    assert calls() == MESHES


def test_energies_that_were_saved_without_forces_are_used(build):
    build(WITH_DFT)
    before = [slab.info for slab in slabs()]
    for path in Path("set.extxyz.progress").glob("*/*.json"):
        record = json.loads(path.read_text())
        if record["name"] != "Cu/1,1,1/0":
            del record["forces"]
        path.write_text(json.dumps(record))
    status, text = build(f"{WITH_DFT} --overwrite")
    assert status == 0 and "2 slabs were saved without forces" in text
    assert len(calls()) == 1
    assert [slab.info["dft_energy"] for slab in slabs()] == [info["dft_energy"] for info in before]
    assert ["ref_forces" in slab.arrays for slab in slabs()] == [False, False, True]


def test_polar_slabs_need_a_calculator_that_can_correct_them(build):
    bulk("NiO", "rocksalt", a=4.2).write("NiO.cif")
    arguments = "NiO.cif --polar -o set.extxyz --overwrite --calculator dft.py:"
    status, text = build(arguments + "make")
    assert status == 2 and "Dft cannot be told to correct a dipole" in text and not calls()
    assert build(arguments + "corrected")[0] == 0
    assert [call.split()[1] for call in calls()] == ["False"] * 5 + ["True"]
    status, text = build(arguments + "potential")
    assert status == 0 and "no dipole correction is applied" in text


def test_ases_own_dft_calculators_write_the_mesh(tmp_path):
    from ase.calculators.espresso import Espresso, EspressoProfile
    from ase.calculators.vasp import Vasp

    from pytest_cleavage.build.codes import set_mesh

    profile = EspressoProfile("pw.x", ".")
    espresso = Espresso(profile=profile, directory=tmp_path, pseudopotentials={"Cu": "Cu.upf"})
    set_mesh(espresso, (4, 6, 1))
    espresso.write_inputfiles(bulk("Cu"), ["energy"])
    assert "K_POINTS automatic\n4 6 1  0 0 0" in (tmp_path / "espresso.pwi").read_text()
    vasp = Vasp(xc="pbe")
    set_mesh(vasp, (4, 6, 1))
    vasp.write_kpoints(bulk("Cu"), directory=tmp_path)
    assert "Gamma\n4 6 1" in (tmp_path / "KPOINTS").read_text()


def test_a_killed_build_goes_on(build, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TROUBLE", "kill")
        command = [sys.executable, "-m", "pytest_cleavage.cli", "build", *WITH_DFT.split()]
        assert subprocess.run(command).returncode == -9
    assert not Path("set.extxyz").exists()
    status, text = build(WITH_DFT)
    assert status == 0 and "3 of 6 are saved" in text
    assert calls()[1:] == MESHES[3:]  # after one repeat, as a check
    build(WITH_DFT.replace("set.", "whole."))
    assert Path("set.extxyz").read_text() == Path("whole.extxyz").read_text()


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ("raise", "no convergence"),
        ("flag", "did not converge"),
        ("nan", "is nan"),
        ("crash", "died"),
    ],
)
def test_a_failure_is_reported_and_never_stored(build, monkeypatch, trouble, reason):
    monkeypatch.setenv("TROUBLE", trouble)
    status, text = build(WITH_DFT)
    assert status == 1 and reason in text.split("  Cu/1,1,0/0: ")[1]
    assert calls() == MESHES and not Path("set.extxyz").exists()
    assert build(f"{WITH_DFT} --skip-failed")[0] == 0
    assert calls()[1:] == [MESHES[3]] and len(slabs()) == 2


def test_saved_results_serve_only_the_same_calculator_and_structures(build, monkeypatch):
    again = f"{WITH_DFT} --overwrite"
    build(again)
    build(f"{again} --vacuum 9")
    assert calls()[1:] == MESHES[1::2]
    build(f"{again} --k-length 20")
    assert len(calls()) == 6
    with monkeypatch.context() as patch:
        patch.setenv("CUTOFF", "500")
        assert "are not used" in build(again)[1]
        assert calls() == MESHES
    build(again)
    assert len(calls()) == 1, "the first results were lost"
    Path("dft.py").write_text(FACTORY + "EDITED = True\n")
    build(again)
    assert calls() == MESHES


def test_a_change_that_shows_only_in_the_energies_is_refused(build, monkeypatch):
    build(WITH_DFT)
    before = Path("set.extxyz").read_text()
    monkeypatch.setenv("SCALE", "1.1")
    status, text = build(f"{WITH_DFT} --overwrite --max-index 2")
    assert status == 2 and "The calculator has changed" in text
    assert Path("set.extxyz").read_text() == before


def test_a_set_is_not_overwritten_unasked(build):
    Path("set.extxyz").write_text("mine")
    status, text = build(WITH_DFT)
    assert status == 2 and "--overwrite" in text
    assert Path("set.extxyz").read_text() == "mine" and not calls()


def test_polymorphs_get_their_own_names_and_a_repeated_crystal_counts_once(build):
    bulk("Cu", a=3.6, cubic=True).write("POSCAR")
    ase.io.write("more.extxyz", [bulk("Cu", "bcc", a=2.9), bulk("Cu", a=3.7), bulk("Al")])
    assert build(f"Cu.cif POSCAR more.extxyz {WITH_EMT}")[0] == 0
    names = [slab.info["mpid"] for slab in slabs()]
    assert names[::3] == ["Cu-sg225", "Cu-sg229", "Cu-sg225-2", "Al"] and len(names) == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"none.cif {WITH_EMT}", "There is no file none.cif"),
        (f"dft.py {WITH_EMT}", "ASE cannot read dft.py"),
        (f"slab.vasp {WITH_EMT}", "12.0 Å of vacuum"),
        (f"molecule.xyz {WITH_EMT}", "not periodic"),
        (f"overlap.vasp {WITH_EMT}", "less than 0.5 Å apart"),
        (f"alloy.cif {WITH_EMT}", "partly occupied"),
        (f"core --only AlNl {WITH_EMT}", "Did you mean AlNi"),
        (f"core --only CaSi --max-index 6 --thickness 200 {WITH_EMT}", "the limit is 2,000"),
        (WITH_EMT, "needs CRYSTAL"),
        (f"Cu.cif {WITH_EMT} --format vasp", "does not take --format"),
        ("Cu.cif --calculator gpaw -o set.json", "name it set.extxyz"),
        ("Cu.cif --calculator gpow -o set.extxyz", "Did you mean gpaw"),
        (WITH_DFT.replace("make", "spaced"), "Leave out `kspacing`"),
    ],
)
def test_bad_input_is_named(build, arguments, message):
    fcc111("Cu", (1, 1, 3), vacuum=6, periodic=True).write("slab.vasp")
    Atoms("N2", [(0, 0, 0), (0, 0, 1.1)]).write("molecule.xyz")
    (bulk("Cu") + Atoms("Cu", [(0, 0, 0.1)])).write("overlap.vasp")
    Path("alloy.cif").write_text(Path("Cu.cif").read_text().replace("1.0000\n", "0.5000\n"))
    status, text = build(arguments)
    assert status == 2 and message in text
    assert not Path("set.extxyz").exists()


def fixed_layers(slab):
    """From the bottom, as in "FFTT"."""
    held = {int(atom) for each in slab.constraints for atom in each.index}
    return "".join("TF"[int(atom) in held] for atom in slab.positions[:, 2].argsort())


def test_a_sets_fixed_layers_are_kept_and_hold(build):
    source = Path(__file__).parents[1] / "cases/fixed-bottom.extxyz"
    assert build(f"{source} {WITH_EMT} --relax --fmax 0.002 --thickness 8")[0] == 0
    slab = slabs()[1]
    assert fixed_layers(slab) == "FFFTTT"
    assert 1000 * slab.info["ref_surface_energy"] == pytest.approx(61.47, abs=0.01)
    assert build(f"{source} --export jobs --format vasp --thickness 11")[0] == 0
    assert fixed_layers(ase.io.read(next(Path().glob("jobs/*110_0/POSCAR")))) == "FFFFTTTT"


def test_a_crystals_fixed_atoms_are_kept_if_they_are_an_element_and_else_named(build):
    crystal = bulk("Cu", a=3.7, cubic=True)
    crystal.set_constraint(FixAtoms([0]))
    crystal.write("one.vasp")
    assert "but not used: fixed atoms" in build(f"one.vasp {WITH_EMT}")[1]
    crystal[0].symbol = "Au"
    crystal.write("gold.vasp")
    assert "not used" not in build(f"gold.vasp {WITH_EMT} --overwrite")[1]
    for slab in slabs():
        assert slab.constraints[0].index.tolist() == slab.symbols.search("Au").tolist()


@pytest.mark.parametrize("name", ["Ni.extxyz", "Ni.traj"])
def test_a_files_magnetic_order_reaches_the_calculator_and_the_jobs(build, name):
    crystal = bulk("Ni", "bcc", a=2.8, cubic=True)
    crystal.set_initial_magnetic_moments([1.5, -1.5])
    crystal.write(name)
    Path("spin.py").write_text(
        "import dft\ndef make(kpts, atoms):\n"
        "    print(*atoms.get_initial_magnetic_moments(), file=open('moments', 'a'))\n"
        "    return dft.Dft(kpts=kpts)\n"
    )
    status, text = build(f"{name} --calculator spin.py:make -o set.extxyz")
    assert status == 0 and "No magnetic moments" not in text
    seen = [sorted(map(float, line.split())) for line in Path("moments").read_text().splitlines()]
    assert len(seen) > 6
    assert all(own == [-1.5] * (len(own) // 2) + [1.5] * (len(own) // 2) for own in seen[1:])
    assert {slab.info["mpid"] for slab in slabs()} == {"Ni"}
    (cube,) = (slab for slab in slabs() if slab.info["miller"].tolist() == [1, 0, 0])
    by_height = cube.get_initial_magnetic_moments()[cube.positions[:, 2].argsort()]
    assert set(cube.symbols) == {"Ni"} and (by_height[1:] == -by_height[:-1]).all()
    build(f"{name} --export jobs")
    jobs = [ase.io.read(path) for path in Path().glob("jobs/*/structure.extxyz")]
    assert jobs and all(job.get_initial_magnetic_moments().all() for job in jobs)


def test_a_magnetic_element_with_no_moments_is_named(build):
    bulk("Ni").write("Ni.cif")
    for arguments in ("--calculator dft.py:make -o set.extxyz", "--export jobs"):
        assert "No magnetic moments were given for Ni, so" in build(f"Cu.cif Ni.cif {arguments}")[1]
