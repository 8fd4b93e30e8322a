"""What a file holds besides atoms and a cell is used, or is named."""

import json
import unicodedata
from pathlib import Path

import ase.io
import numpy as np
import pytest
import samples
import toys
from ase.build import bulk, fcc111
from ase.calculators.emt import EMT
from ase.constraints import FixCartesian
from ase.optimize import BFGS

from pytest_cleavage import CleavageError, evaluate

CASES = Path(__file__).parents[1] / "cases"


def pair(name):
    return tuple(ase.io.read(CASES / f"{name}.extxyz", ":"))


def relaxed(path):
    (value,) = evaluate(EMT(), "relaxed", path).predictions.values()
    return value


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "right"), [("fixed-bottom", 61.47), ("all-free", 58.07)])
def test_a_move_mask_holds_in_a_relaxation(name, right):
    assert relaxed(CASES / f"{name}.extxyz") == pytest.approx(right, abs=0.02)


def test_selective_dynamics_hold_in_a_relaxation():
    slab, crystal = pair("fixed-bottom")
    slab.info["term"] = 0
    (row,) = samples.paper_rows([(slab, crystal)])
    for site, height in zip(row["structure_slab"]["sites"], slab.positions[:, 2], strict=True):
        site["properties"] = {"selective_dynamics": [bool(height > 11)] * 3}
    row |= {"miller": "110", "surface_energy": slab.info["ref_surface_energy"]}
    Path("vasp.json").write_text(json.dumps([row]))
    assert relaxed("vasp.json") == pytest.approx(61.47, abs=0.02)


def test_an_atom_that_is_fixed_along_one_axis_moves_along_the_others():
    slab, crystal = pair("all-free")
    del slab.arrays["relaxed_positions"]
    slab.positions[-1] += [0.3, 0.2, 0.1]
    slab.set_constraint(FixCartesian([len(slab) - 2, len(slab) - 1], [True, False, False]))
    samples.write_xyz(Path("axis.extxyz"), [(slab, crystal)])
    slab.calc = EMT()
    BFGS(slab, logfile=None).run(0.001)
    excess = slab.get_potential_energy() - len(slab) * EMT().get_potential_energy(crystal)
    right = 500 * excess / slab.cell.area(2)
    assert relaxed("axis.extxyz") == pytest.approx(right, abs=0.02) and right > 59


def test_worst_keeps_fixed_atoms(command):
    evaluate(EMT(), "relaxed", CASES / "fixed-bottom.extxyz").save("run.json")
    done = command("worst", "run.json", "-o", "worst.xyz", "--relatives", "more.xyz")
    assert done.status == 0, done
    assert relaxed("worst.xyz") == pytest.approx(61.47, abs=0.02)
    slabs = [a for a in ase.io.read("more.xyz", ":") if "slab" in a.info["config_type"]]
    assert slabs and all(slab.constraints[0].index.tolist() == [0, 1, 2] for slab in slabs)


@pytest.mark.parametrize("name", ["forces", "REF_forces", "dft_forces", "force"])
def test_forces_are_found_under_their_usual_names(name):
    text = (CASES / "forces-column.extxyz").read_text().replace(":forces:", f":{name}:")
    Path("mine.extxyz").write_text(text)
    assert evaluate(EMT(), data="mine.extxyz").metrics["force_mae"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", ["energy", "REF_energy"])
def test_total_energies_give_a_missing_reference(name):
    slab, crystal = pair("all-free")
    right = 1000 * slab.info.pop("ref_cleavage_energy")
    for atoms in (slab, crystal):
        atoms.info[name] = EMT().get_potential_energy(atoms)
    samples.write_xyz(Path("mine.extxyz"), [(slab, crystal)])
    assert samples.open_set("mine.extxyz").table["reference"] == pytest.approx([right])


def test_what_could_change_a_number_and_is_not_used_is_named():
    slab, crystal = pair("all-free")
    assert not samples.open_set(CASES / "all-free.extxyz").table.notes
    slab.set_initial_magnetic_moments([1] * len(slab))
    slab.set_initial_charges([0] * len(slab))
    slab.info["charge"] = -1
    samples.write_xyz(Path("mine.extxyz"), [(slab, crystal)])
    assert samples.open_set("mine.extxyz").table.notes == [
        "in the file, but not used: charge (1 of 1 slabs), initial_magmoms (1 of 1 slabs)"
    ]


@pytest.mark.parametrize(
    ("spacings", "is_read"), [([2.90, 3.21, 2.90, 3.21, 2.90], True), ([2.90] * 5, False)]
)
def test_layers_that_have_paired_up_are_no_strain(spacings, is_read):
    constant = 3.07 * 3**0.5
    slab = fcc111("La", (1, 1, 6), constant, vacuum=8, periodic=True)
    slab.positions[:, 2] = 8 + np.cumsum([0, *spacings])
    slab.info = {"mpid": "La", "miller": "1 1 1", "ref_cleavage_energy": 0.044}
    samples.write_xyz(Path("la.extxyz"), [(slab, bulk("La", "fcc", constant))])
    if is_read:
        assert samples.open_set("la.extxyz").table.ids == ["La/1,1,1/0"]
    else:
        with pytest.raises(CleavageError, match="strained or a polymorph"):
            samples.open_set("la.extxyz")


def named(names):
    rows = samples.paper_rows(samples.pairs("Al"))
    Path("mine.json").write_text(
        json.dumps([row | {"mpid": name} for row, name in zip(rows, names, strict=True)])
    )
    return "mine.json"


@pytest.mark.parametrize("name", ["a\\b", 'the "best"  one', "ends\\"])
def test_worst_writes_a_name_that_reads_back(command, name):
    evaluate(toys.Toy(), data=named([name] * 3)).save("run.json")
    assert command("worst", "run.json", "-o", "worst.xyz").status == 0
    assert set(samples.open_set("worst.xyz").table["group"]) == {name}
    assert ase.io.read("worst.xyz", 0).info["mpid"] == name


def test_composed_and_decomposed_letters_name_one_material():
    names = [unicodedata.normalize(form, "Åland") for form in ("NFC", "NFD", "NFC")]
    assert set(samples.open_set(named(names)).table["group"]) == {names[0]}


def test_a_slab_too_large_to_relax_is_refused():
    slab, crystal = pair("all-free")
    del slab.arrays["relaxed_positions"]
    samples.write_xyz(Path("large.extxyz"), [(slab.repeat((20, 24, 1)), crystal)])
    with pytest.raises(CleavageError, match="2,880 atoms; the limit for a relaxation is 1,000"):
        evaluate(toys.Toy(), "relaxed", "large.extxyz")
