"""Users' own data, in every layout and spelling, and what is refused."""

import bz2
import csv
import gzip
import json
import lzma
import re
import zipfile

import numpy as np
import pytest
from samples import open_set, pairs, paper_rows, slab_id, write_xyz

from pytest_cleavage.core import progress
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import json_rows, values

MATERIALS = ("Al", "AlNi")


@pytest.fixture
def clean(tmp_path):
    return write_xyz(tmp_path / "clean.extxyz", pairs(*MATERIALS))


def same(path, other, **options):
    ours, theirs = open_set(path, **options).table, open_set(other).table
    return ours.digest == theirs.digest and np.allclose(ours["area"], theirs["area"])


def refusal(path, **options):
    with pytest.raises(CleavageError) as error:
        open_set(path, **options)
    return str(error.value)


def write_json(path, rows):
    path.write_text(json.dumps({"about": {"data": [1]}, "data": rows, "after": 12345}, indent=1))
    return path


@pytest.mark.parametrize("spell", [dict, json.dumps, repr])
def test_json_with_each_kind_of_structure(tmp_path, clean, spell, monkeypatch):
    monkeypatch.setattr(json_rows, "_CHUNK", 1013)
    rows = [row | {"model_x": float("nan")} for row in paper_rows(pairs(*MATERIALS), spell)]
    assert same(write_json(tmp_path / "set.json", rows), clean)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_csv_as_a_spreadsheet_saves_it(tmp_path, clean, delimiter):
    rows = paper_rows(pairs(*MATERIALS), repr)
    with (tmp_path / "set.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        header = ["MPID", "Miller ", "term", "area", "cleavage energy", "slab", "bulk"]
        writer.writerows([["My slabs"], [], header, *(row.values() for row in rows), [""] * 7])
    assert same(tmp_path / "set.csv", clean)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(tmp_path, clean, suffix, module):
    path = tmp_path / f"set.XYZ.{suffix}"
    path.write_bytes(module.compress(clean.read_bytes()))
    assert same(path, clean)
    assert open_set(path).table.name == "set"
    path.write_bytes(path.read_bytes()[:-30])
    assert "Cannot read" in refusal(path)


def test_folders_and_zips_with_a_file_for_each_slab(tmp_path, clean):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for index, pair in enumerate(pairs(*MATERIALS)):
            pair[0].info["miller"] = "".join(map(str, pair[0].info["miller"]))
            path = tmp_path / f"set/{pair[0].info['mpid']}/{index}.xyz"
            path.parent.mkdir(parents=True, exist_ok=True)
            archive.writestr(f"../out/{index}.xyz", write_xyz(path, [pair]).read_text())
        archive.writestr("__MACOSX/._0.xyz", b"\xff")
    (tmp_path / "set/notes.json").write_text("{}")
    assert same(tmp_path / "set", clean)
    assert same(tmp_path / "set.zip", clean)
    assert not (tmp_path.parent / "out").exists()


def test_blank_lines_and_windows_line_ends_lose_nothing(tmp_path, clean):
    text = clean.read_text().replace("\n1\n", "\n\n1\n") + "\n\n"
    (tmp_path / "set.xyz").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert same(tmp_path / "set.xyz", clean)


@pytest.mark.parametrize("name", ["InF", "007", "F", "1e5"])
def test_a_name_stays_as_it_is_written(tmp_path, clean, name):
    (tmp_path / "set.xyz").write_text(clean.read_text().replace("mpid=AlNi", f"mpid={name}"))
    assert set(open_set(tmp_path / "set.xyz").table["group"]) == {"Al", name}


@pytest.mark.parametrize(
    ("spellings", "indices"),
    [
        (["m1-10", "1-10", "(1, -1, 0)", [1, -1, 0], "1 -1 0", "[1,-1,0]", "1−10"], (1, -1, 0)),
        (["m111", 111, 111.0, "111"], (1, 1, 1)),
        (["m001", 1, "001", "0001", "0 0 0 1"], (0, 0, 1)),
        ([10, "010"], (0, 1, 0)),
        ([-101, "m-101"], (-1, 0, 1)),
        (["10 1 0"], (10, 1, 0)),
    ],
)
def test_miller_spellings(spellings, indices):
    assert {values.miller(spelling) for spelling in spellings} == {indices}


@pytest.mark.parametrize("spelling", ["1010", "000", "1m10", -11, "m11", "1.5 1 0", None, "abc"])
def test_miller_indices_that_are_not_clear(spelling):
    with pytest.raises(ValueError, match="Miller"):
        values.miller(spelling)


def test_a_slab_with_an_open_axis_gets_vacuum(tmp_path, clean):
    chosen = pairs(*MATERIALS)
    for slab, _ in chosen:
        slab.pbc[2], slab.cell[2] = False, 0
    opened, closed = open_set(write_xyz(tmp_path / "open.xyz", chosen)), open_set(clean)
    for column in ("area", "thickness"):
        assert opened.table[column] == pytest.approx(closed.table[column])
    assert opened.stored[0].cell[2, 2] > opened.table["thickness"][0] + 20


def test_every_bad_row_is_listed_with_its_cause(tmp_path):
    rows = paper_rows(pairs("AlNi", "TiN", "PtTe2"))
    rows[0]["structure_slab"]["sites"].pop()
    rows[1]["area_slab"] *= 2
    rows[2]["cleavage_energy_DFT"] = 0
    rows[3]["cleavage_energy_DFT"] = None
    rows[4]["structure_bulk"] = f"open({str(tmp_path / 'ran')!r}, 'w')"
    rows[5]["structure_slab"], rows[5]["structure_bulk"] = (
        rows[5]["structure_bulk"],
        rows[5]["structure_slab"],
    )
    rows[7] = rows[6]
    _, *lines, _ = refusal(write_json(tmp_path / "bad.json", rows)).splitlines()
    causes = {1: "not a whole multiple", 2: "stated area", 3: "is zero", 4: "is missing"}
    causes |= {5: "the bulk cannot be read", 6: "swapped", 8: "is also that of"}
    assert len(lines) == len(causes)
    for line, (row, cause) in zip(lines, causes.items(), strict=True):
        assert f"bad.json, row {row}: " in line
        assert cause in line
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("factor", "unit"), [(1000, "meV/Å²"), (16.02176634, "J/m²")])
def test_other_units_must_be_named(tmp_path, clean, factor, unit):
    chosen = pairs(*MATERIALS)
    for slab, _ in chosen:
        slab.info["ref_cleavage_energy"] *= factor
    path = write_xyz(tmp_path / "set.xyz", chosen)
    assert "--cleavage-unit" in refusal(path)
    assert same(path, clean, unit=unit)
    assert "--cleavage-unit" in refusal(clean, unit=unit)


def test_the_table_says_which_rows_have_a_named_unit(tmp_path, clean):
    assert not open_set(clean).table["unit_named"].any()
    assert open_set(clean, unit="eV/Å²").table["unit_named"].all()
    chosen = pairs("Al")
    chosen[0][0].info["ref_unit"] = "eV/A2"
    table = open_set(write_xyz(tmp_path / "set.xyz", chosen)).table
    assert table["id"][table["unit_named"]].tolist() == [slab_id(chosen[0][0])]


def write_with_forces(path, forces):
    """Al's slabs, of which the first has these forces."""
    chosen = pairs("Al")
    if path.suffix == ".xyz":
        chosen[0][0].arrays["REF_forces"] = forces
        return write_xyz(path, chosen)
    rows = [row | {"ref_forces": None} for row in paper_rows(chosen, repr)]
    rows[0]["ref_forces"] = forces.tolist()
    if path.suffix == ".json":
        return write_json(path, rows)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


@pytest.mark.parametrize("suffix", ["xyz", "json", "csv"])
def test_rows_may_bring_forces(tmp_path, suffix):
    slab = pairs("Al")[0][0]
    forces = np.arange(3.0 * len(slab)).reshape(-1, 3) / 8 - 1
    dataset = open_set(write_with_forces(tmp_path / f"set.{suffix}", forces))
    row = dataset.table.ids.index(slab_id(slab))
    assert np.flatnonzero(dataset.has_forces).tolist() == [row]
    assert dataset.reference_forces(row).tolist() == forces.tolist()
    forces[0, 0] = np.nan
    assert "is not finite" in refusal(write_with_forces(tmp_path / f"nan.{suffix}", forces))
    assert "ref_forces" in refusal(write_with_forces(tmp_path / f"two.{suffix}", forces[:, :2]))


def bracketed(found):
    rows = np.array(found[1].split()).reshape(3, 3)
    return "Lattice=[ " + ", ".join(f"[{', '.join(row)}]" for row in rows) + " ]"


@pytest.mark.parametrize(
    "changes",
    [
        {"species:S:1": "Z:I:1", "(?m)^Al ": "13 ", "(?m)^Ni ": "28 "},
        {'Lattice="(.*?)"': bracketed, 'pbc="T T T"': "pbc=[T, T, T]"},
        {r"(\d\.\d+)": r"\1D+00"},
        {r"(?m)^([A-Z][a-z]) ": r'"\1" ', r"(\w+)=": r'"\1" = '},
        {"species:S:1": "label:S:1:species:S:1", r"(?m)^([A-Z][a-z]) ": r'"site 1 2" \1 '},
    ],
    ids=["atomic numbers", "brackets", "Fortran exponents", "quotes", "text with spaces"],
)
def test_spellings_that_extxyz_allows(tmp_path, clean, changes):
    text = clean.read_text()
    for pattern, spelling in changes.items():
        text, count = re.subn(pattern, spelling, text)
        assert count
    (tmp_path / "set.xyz").write_text(text)
    assert same(tmp_path / "set.xyz", clean)


def test_linked_folders_are_read_once_and_broken_links_refused(tmp_path, clean):
    folder = tmp_path / "set"
    for place, material in ((folder / "own", "Al"), (tmp_path / "far", "AlNi")):
        place.mkdir(parents=True)
        write_xyz(place / "slabs.xyz", pairs(material))
    links = {
        "linked": "../far",
        "again": "own",
        "own/loop": "..",
        "up": "..",
        "../far/back": folder,
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert same(folder, clean)
    write_xyz(tmp_path / "far/slabs.xyz", pairs("Cu"))
    assert set(open_set(folder).table["group"]) == {"Al", "Cu"}
    for name, target in (("gone", "../unmounted"), ("gone.xyz", "nothing.xyz"), ("self", "self")):
        (folder / name).symlink_to(target)
        assert f"{name} is a link to {target}, which is not there" in refusal(folder)
        (folder / name).unlink()


def test_the_papers_filter_is_an_option_that_reports(gate):
    chosen = pairs(*MATERIALS)
    for pair in chosen:
        for atoms in pair:
            atoms.numbers[(atoms.numbers == 13) & (28 in atoms.numbers)] = 8
    arguments = "--cleavage-model=toys:make", f"--cleavage-data={write_xyz('set.xyz', chosen)}"
    assert len(gate(*arguments).run["predictions"]) == len(chosen)
    done = gate(*arguments, "--cleavage-drop-hubbard")
    assert len(done.run["predictions"]) == 3
    assert f"dropped {len(chosen) - 3} slabs, of AlNi" in done.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"data": [{"mpid": 1}, {"mp', "line 1: not a JSON list of rows"),
        ("a.json", "<html>", "not a JSON list of rows"),
        ("a.json", '{"rows": []}', "has no slabs"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", "mpid,miller,slab\n", "has no bulk cells"),
        ("a.xyz", "2\n\nH 0 0 0\n", "the file ends inside this frame"),
        ("a.xyz", "1\n\nH 0 0 0\n", "no bulk follows"),
        ("a.xyz", "99999999\n", "the limit is 5,000"),
        ("a.cif", "", "is not, and does not hold"),
    ],
    ids=lambda value: value[:20],
)
def test_files_that_are_not_sets(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in refusal(tmp_path / name)


def test_the_databases_csv_has_no_bulks(shared):
    assert "has no bulk cells" in refusal(shared("paper-sample/published-rows.csv"))


def test_a_pool_of_processes_converts_to_the_same_arrays(tmp_path, clean, monkeypatch):
    alone = open_set(clean)
    monkeypatch.setattr(progress, "FEWEST_FOR_POOL", 0)
    pooled = open_set(clean.rename(tmp_path / "pooled.xyz"))
    for path in alone.folder.glob("*.npy"):
        assert path.read_bytes() == (pooled.folder / path.name).read_bytes()


@pytest.mark.parametrize(("name", "message"), [("al", "is spelled"), ("AlNi", "other elements")])
def test_a_slip_in_a_name_neither_splits_nor_joins_materials(tmp_path, name, message):
    chosen = pairs(*MATERIALS)
    chosen[0][0].info |= {"mpid": name, "term": 9}
    assert message in refusal(write_xyz(tmp_path / "set.xyz", chosen))


def test_labels():
    table = open_set().table
    row = table.ids.index
    systems = {"cubic", "tetragonal", "hexagonal", "trigonal", "orthorhombic"}
    assert set(table["crystal_system"]) == systems
    assert table["symmetric"][row("AlNi/1,1,0/0")]
    assert not table["symmetric"][row("AlNi/1,0,0/0")]
    assert table["thickness"][row("Al/1,0,0/0")] == pytest.approx(8.077, abs=0.001)
