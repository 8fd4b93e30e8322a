"""`import` finds slabs, their bulks and their planes, and leaves out what it cannot tell."""

import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
import samples
from ase.build import add_adsorbate, bulk, fcc100, fcc111, molecule, surface
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms
from hypothesis import given
from hypothesis import strategies as st

from pytest_cleavage.build import crystals, cut
from pytest_cleavage.data import run_log
from pytest_cleavage.own_data import planes

CASES = Path(__file__).parents[1] / "cases"
A = 3.59


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(atoms, shift=0.0, **info):
    atoms, calculator = atoms.copy(), EMT()
    energy = calculator.get_potential_energy(atoms) + shift * len(atoms)
    atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=calculator.get_forces(atoms))
    atoms.info = info
    return atoms


def strained(atoms, factors):
    atoms = atoms.copy()
    atoms.set_cell(atoms.cell * factors, scale_atoms=True)
    return atoms


CRYSTAL, SLAB = bulk("Cu", a=A), fcc111("Cu", (1, 1, 5), a=A, vacuum=7)


def right(slab, crystal=CRYSTAL):
    slab_energy, energy = (EMT().get_potential_energy(each) for each in (slab, crystal))
    area = np.linalg.norm(np.cross(*slab.cell[:2]))
    return 500 * (slab_energy - len(slab) / len(crystal) * energy) / area


@pytest.fixture
def imported(command):
    def run(*given, name="frames.extxyz"):
        if not isinstance(given[0], str | Path):
            ase.io.write(name, list(given))
            given = [name]
        done = command("import", *given, "-o", "mine.extxyz", "--overwrite")
        done.rows = {}
        if not done.status:
            done.set = samples.open_set(Path("mine.extxyz").resolve())
            done.rows = dict(zip(done.set.table.ids, done.set.table["reference"], strict=True))
        return done

    return run


def test_a_real_training_set_gives_its_26_surfaces(imported, shared):
    done = imported(shared("vasp-training/nb-ta.extxyz.gz"))
    wanted = json.loads(shared("vasp-training/expected.json").read_text())
    assert done.rows == pytest.approx({row: each["dft"] for row, each in wanted.items()}, abs=1e-3)
    assert "260 other bulks" in done.text and done.set.has_forces.all()


@pytest.mark.parametrize("name", ["frames.extxyz", "frames.extxyz.gz", "frames.traj", "frames.db"])
def test_each_format_gives_the_plane_the_reference_the_forces_and_the_fixed_atoms(imported, name):
    held, stepped = SLAB.copy(), surface(bulk("Cu", a=A, cubic=True), (2, 2, 1), 10, vacuum=7)
    held.positions[-1, 2] -= 0.1
    frames = [labelled(each) for each in (held, stepped, strained(CRYSTAL, 1.02), CRYSTAL)]
    frames[0].set_constraint(FixAtoms([0, 1]))
    done = imported(*frames, name=name)
    assert done.rows["Cu/1,1,1/0"] == pytest.approx(right(held), abs=1e-4)
    assert done.rows["Cu/2,2,1/0"] == pytest.approx(right(stepped), abs=1e-4)
    assert done.set.structures(0)[0].fixed[:, 0].tolist() == [True, True, False, False, False]
    assert done.set.reference_forces(1) == pytest.approx(frames[1].get_forces(), abs=1e-5)


def test_every_other_frame_is_accounted_for(imported):
    covered, rattled, thin = fcc100("Cu", (2, 2, 3), a=A, vacuum=7), SLAB.copy(), SLAB[:3]
    add_adsorbate(covered, "O", 1.5)
    rattled.rattle(0.05)
    stretched = strained(SLAB, [[1.03], [1.03], [1]])
    with_vacancy = SLAB.repeat((2, 2, 1))[1:]
    slabs = [covered, rattled, thin, SLAB, stretched, with_vacancy]
    frames = [*slabs, molecule("CO"), CRYSTAL, strained(CRYSTAL, 1.03)]
    done = imported(*map(labelled, frames), CRYSTAL)
    assert done.rows == pytest.approx({"Cu/1,1,1/0": right(SLAB)}, abs=1e-4)
    lines = [line.split(":")[0].strip() for line in done.text.split("Left out:")[1].splitlines()]
    assert sorted(lines[1:-1]) == [
        "1 molecules, clusters, wires or lone atoms",
        "1 other bulks",
        "1 slabs that are no cut of an unstrained bulk here",
        "1 slabs with incomplete layers, of a plane that has whole ones",
        "1 slabs with no bulk of their formula, as with adsorbates",
        "1 with no energy",
        "2 further slabs of a surface that was kept",
    ]


def test_polymorphs_keep_their_own_slabs(imported):
    other = bulk("Cu", "bcc", a=2.85, cubic=True)
    cleaved = surface(other, (1, 1, 0), 4, vacuum=7)
    hexagonal = bulk("Cu", "hcp", a=A / 2**0.5)  # Its near neighbours are those of fcc.
    basal = surface(hexagonal, (0, 0, 1), 3, vacuum=7)
    done = imported(*map(labelled, (SLAB, cleaved, basal, other, hexagonal, CRYSTAL)))
    wanted = {"Cu-sg225/1,1,1/0": right(SLAB), "Cu-sg229/1,1,0/0": right(cleaved, other)}
    wanted["Cu-sg194/0,0,1/0"] = right(basal, hexagonal)
    assert done.rows == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    ("bulks", "said"),
    [
        ([labelled(CRYSTAL), labelled(CRYSTAL, 0.01)], "between two bulks"),
        ([labelled(CRYSTAL), labelled(CRYSTAL * 2, 0.2)], "between two bulks"),
        (
            [labelled(CRYSTAL, head="scan")],
            "other settings: frames.extxyz, line 1 (head pbe and scan)",
        ),
        ([labelled(strained(fcc111("Cu", (1, 1, 3), a=A, periodic=True), [1, 1, 1.04]))], "no cut"),
        ([labelled(CRYSTAL, 3.0)], "not on their bulks' scale"),
        ([labelled(strained(CRYSTAL, 1.03))], "no cut of an unstrained bulk"),
    ],
)
def test_what_cannot_be_told_is_not_guessed(imported, bulks, said):
    done = imported(labelled(SLAB, head="pbe"), *bulks)
    assert done.status == 2 and said in done.text and not Path("mine.extxyz").exists()


def test_the_bulk_with_the_slabs_settings_is_taken(imported):
    done = imported(
        labelled(SLAB, head="pbe"),
        labelled(CRYSTAL, -1, head="scan"),
        labelled(CRYSTAL, head="pbe"),
    )
    assert done.rows == pytest.approx({"Cu/1,1,1/0": right(SLAB)}, abs=1e-4)


def test_a_folder_of_quantum_espresso_gives_what_collect_does(imported, command):
    collect = "build", "--collect", CASES / "qe", "--result=ok.out", "--labelled-by=QE"
    assert command(*collect, "-o", "collected.extxyz").status == 0
    table = samples.open_set(Path("collected.extxyz").resolve()).table
    done = imported(CASES / "qe")
    assert done.rows == pytest.approx(
        dict(zip(table.ids, table["reference"], strict=True)), abs=1e-3
    )
    assert "12 from runs that did not converge or finish" in done.text

    shutil.copytree(CASES / "qe", "runs")
    for path in Path("runs").glob("*bulk/ok.out"):
        path.write_text(
            path.read_text().replace("kinetic-energy cutoff     = ", "kinetic-energy cutoff = 1")
        )
    assert "other settings" in imported("runs").text


def test_vasps_settings_are_the_same_in_both_of_its_files():
    outcar = (
        "NELM = 60; ENCUT  =  520.0 eV\n GGA = --\n LHFCALC = F\n TITEL  = PAW_PBE Cu 22Jun2005"
    )
    xml = '<i name="NELM"> 60</i><i name="ENCUT"> 520.000</i><c>  PAW_PBE Cu 22Jun2005   </c>'
    assert run_log.settings(outcar) == run_log.settings(xml)
    for old, new in (("520.0", "400.0"), ("--", "PS"), ("Cu 22", "Cu_pv 06")):
        assert run_log.settings(outcar.replace(old, new)) != run_log.settings(outcar)


def test_bad_files_are_named_and_nothing_is_overwritten(command):
    ase.io.write("frames.extxyz", [labelled(SLAB), labelled(CRYSTAL)])
    text = Path("frames.extxyz").read_text()
    Path("cut.extxyz.gz").write_bytes(gzip.compress(text.encode())[:-30])
    Path("words.traj").write_text("words")
    Path("empty").mkdir()
    for name in ("cut.extxyz.gz", "words.traj", "empty", "absent.db"):
        done = command("import", name, "-o", "mine.extxyz")
        assert done.status == 2 and name in done.text
    assert command("import", "frames.extxyz", "-o", "frames.extxyz", "--overwrite").status == 2
    assert Path("frames.extxyz").read_text() == text


CUT = [
    (crystal, each)
    for name, crystal in crystals.read(
        ["core"], 0.01, ["MgCuSn", "PtTe2", "CaSi", "CoSi2", "Al"]
    ).items()
    for each in cut.surfaces(name, crystal, cut.Settings(2, 10, 12, 1))
]


@given(st.integers(0, len(CUT) - 1), st.integers(0, 99))
def test_the_plane_and_termination_are_those_that_build_cut(chosen, seed):
    (crystal, made), random = CUT[chosen], np.random.default_rng(seed)
    atoms = made.slab.structure.atoms().repeat((1 + seed % 2, 1, 1))
    atoms.rotate(seed, random.normal(size=3), rotate_cell=True)
    atoms.positions += random.normal(0, 0.04, atoms.positions.shape) + random.normal(0, 9, 3)
    atoms = atoms[random.permutation(len(atoms))]
    slab = replace(
        made.slab.structure, numbers=atoms.numbers, positions=atoms.positions, cell=atoms.cell.array
    )
    assert [plane[:2] for plane in planes.fits(slab, crystal)] == [(made.miller, made.term)]
