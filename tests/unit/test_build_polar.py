"""Which slabs are polar, and what is done about them."""

from pathlib import Path

import ase.io
import pytest
from ase.build import bulk, fcc111
from ase.calculators.emt import EMT
from ase.calculators.espresso import Espresso, EspressoProfile
from ase.calculators.mixing import SumCalculator
from ase.calculators.singlepoint import SinglePointCalculator
from ase.calculators.vasp import Vasp
from ase.io.espresso import read_fortran_namelist

from pytest_cleavage.build import codes, crystals, cut, polarity
from pytest_cleavage.data import run_log
from pytest_cleavage.data.inputs import EMBEDDED

COLLECT = ["build", "--collect=jobs", "--result=out.*", "-o", "set.extxyz", "--labelled-by=x"]
POLAR_JOB = Path("jobs/0006-MgO_111_0")


@pytest.fixture(scope="module")
def wide():
    """Whether each slab is polar, of all that `wide`'s crystals give."""
    return {
        surface.id: surface.slab.polar
        for name, crystal in crystals.read(["wide"], 0.01).items()
        for surface in cut.surfaces(name, crystal, cut.Settings(1, 10, 12.5, 27))
    }


@pytest.mark.parametrize(
    ("material", "planes"),
    [
        ("MgO", {"1,1,1"}),
        ("GaAs", {"1,0,0", "1,1,1"}),
        ("ZnO", {"0,0,1", "1,0,1", "1,1,1"}),
        ("SrTiO3", {"1,1,0", "1,1,1"}),
        ("Si", set()),
    ],
)
def test_the_polar_planes_are_the_known_ones(wide, material, planes):
    polar = [name.split("/") for name in wide if wide[name]]
    assert {plane for name, plane, _ in polar if name == material} == planes


def test_fluorite_is_polar_or_not_by_where_it_is_cut(wide):
    assert (wide["ZrO2/1,1,1/0"], wide["ZrO2/1,1,1/1"]) == (False, True)


def test_of_the_embedded_slabs_only_two_are_polar(wide):
    infos = [slab.info for slab in ase.io.read(EMBEDDED["wide"], "::2")]
    names = [f"{i['mpid']}/{','.join(map(str, i['miller']))}/{i['term']}" for i in infos]
    assert [name for name in names if wide[name]] == ["LuN/1,1,1/0", "YAs/1,1,1/0"]


@pytest.mark.parametrize("formula", ["TiN", "TiC", "WC", "PtTe2", "PdH", "NiAs", "LiAlGe", "CaSi"])
def test_metals_and_intermetallics_have_no_charges(formula):
    assert polarity.formal_charges(formula) == {}


@pytest.mark.parametrize(
    ("formula", "charges"),
    [
        ("LiNiO2", {3: 1, 28: 3, 8: -2}),
        ("BaSO4", {56: 2, 16: 6, 8: -2}),
        ("PbTe", {82: 2, 52: -2}),
        ("LiBH4", {3: 1, 5: 3, 1: -1}),
        ("Mg31Zn1O32", {12: 2, 30: 2, 8: -2}),
    ],
)
def test_formal_charges(formula, charges):
    assert polarity.formal_charges(formula) == charges


@pytest.fixture
def export(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    bulk("MgO", "rocksalt", a=4.2).write("MgO.cif")

    def run(*options):
        done = command("build", "MgO.cif", "--export=jobs", *options)
        for job in Path("jobs").glob("0*"):
            atoms = ase.io.read(job / "structure.extxyz")
            atoms.calc = SinglePointCalculator(atoms, energy=1 - 6 * len(atoms) ** 0.9)
            atoms.write(job / "out.extxyz")
        return done

    return run


def test_polar_slabs_are_left_out_and_named(export):
    assert "Left out as polar, 1 of them: MgO/1,1,1/0. --polar keeps them" in export().text
    assert not list(Path("jobs").glob("*111*"))


def test_an_exported_job_says_that_it_is_polar(export):
    assert "1 need a dipole correction" in export("--polar").text
    assert list(Path("jobs").glob("*/DIPOLE.txt")) == [POLAR_JOB / "DIPOLE.txt"]
    assert ase.io.read(POLAR_JOB / "structure.extxyz").info["polar"] is True


@pytest.mark.parametrize("mark", ["polar=True", ""], ids=["marked", "from an earlier release"])
def test_a_polar_result_is_collected_only_if_it_was_corrected(export, command, mark):
    export("--polar")
    index = Path("jobs/unlabelled.extxyz")
    index.write_text(index.read_text().replace("polar=True", mark))
    refused = command(*COLLECT)
    assert refused.status == 1 and "does not show a dipole correction" in refused.text
    assert command(*COLLECT, "--dipole-corrected").status == 0
    assert ["polar" in slab.info for slab in ase.io.read("set.extxyz", "::2")] == [0, 0, 1]


def test_an_output_that_shows_no_correction_outweighs_the_users_word(export, command):
    export("--polar")
    (POLAR_JOB / "out.extxyz").write_text("Program PWSCF")
    assert "with no dipole correction" in command(*COLLECT, "--dipole-corrected").text


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ("NELM = 60\n LDIPOL =      T    correct potential", True),
        ("NELM = 60\n LDIPOL =      F    correct potential", False),
        ('<i name="NELM"> 60</i><i type="logical" name="LDIPOL"> T </i>', True),
        ("Program PWSCF\n Computed dipole along edir(3) :", True),
        ('"poissonsolver": {"dipolelayer": "xy"}', True),
    ],
)
def test_the_correction_is_seen_in_an_output(text, corrected):
    assert run_log.dipole_corrected(text) is corrected


def test_espresso_is_told_to_correct_the_dipole_and_print_forces(tmp_path):
    slab = fcc111("Cu", (1, 1, 1), vacuum=10, periodic=True)
    espresso = Espresso(
        profile=EspressoProfile("pw.x", "."),
        directory=tmp_path,
        pseudopotentials={"Cu": "Cu.upf"},
        input_data={"control": {"tprnfor": False}, "system": {"ecutwfc": 40}},
    )
    summed = SumCalculator([espresso, EMT()])
    assert codes.can_correct_dipole(summed)
    codes.correct_dipole(summed, slab)
    codes.ask_for_forces(summed)
    espresso.write_inputfiles(slab, ["energy"])
    with (tmp_path / "espresso.pwi").open() as file:
        written, _ = read_fortran_namelist(file)
    assert all(written["control"][key] for key in ("tefield", "dipfield", "tprnfor"))
    keys = ("ecutwfc", "edir", "eamp", "emaxpos", "eopreg")
    assert [written["system"][key] for key in keys] == [40, 3, 0, 0.975, 0.05]


def test_vasp_is_told_to_correct_the_dipole(tmp_path):
    slab, vasp = fcc111("Cu", (1, 1, 1), vacuum=10, periodic=True), Vasp(xc="pbe")
    codes.correct_dipole(vasp, slab)
    vasp.spinpol, vasp.sort = False, [0]
    vasp.write_incar(slab, directory=tmp_path)
    lines = {line.strip() for line in (tmp_path / "INCAR").read_text().splitlines()}
    assert {"LDIPOL = .TRUE.", "IDIPOL = 3", "DIPOL = 0.5 0.5 0.5"} <= lines


@pytest.mark.parametrize(
    ("formula", "charges"),
    [("CaC2", {20: 2, 6: -1}), ("NaN3", {11: 1, 7: -1 / 3}), ("LiC6", {}), ("Ca2N", {})],
)
def test_salts_of_molecular_anions_are_ionic(formula, charges):
    assert polarity.formal_charges(formula) == pytest.approx(charges)
