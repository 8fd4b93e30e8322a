"""The training-set commands on ASE's LMDB databases, held against ASE's own reader and writer."""

import json
import zlib
from pathlib import Path

import lmdb
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from ase_db_backends.aselmdb import LMDBDatabase

from pytest_cleavage.training import aselmdb

APPLY = "u-shift", "apply", "--shifts=shifts.json"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shifts.json").write_text('{"Fe": -2.25}')


def write_omat(path, rows):
    """As OMat24 has them, with plain lists."""
    entries = dict(enumerate(rows, 1)) | {"nextid": len(rows) + 1}
    with lmdb.open(path, subdir=False) as database, database.begin(write=True) as transaction:
        for key, value in entries.items():
            transaction.put(str(key).encode(), zlib.compress(json.dumps(value).encode()))


def omat_row(energy=-10.0, numbers=(26, 8), **data):
    return {
        "numbers": numbers,
        "positions": [[0, 0, 0], [2.15, 2.15, 2.15]],
        "cell": (4.3 * np.eye(3)).tolist(),
        "pbc": [True] * 3,
        "energy": energy,
        "data": {"sid": "a", "energy_corrected_mp2020": -13.0} | data,
    }


def read(path):
    with LMDBDatabase(path, readonly=True) as database:
        return list(database.select()), database.metadata


def test_apply_changes_only_the_energies_of_a_database_that_ase_wrote(command, monkeypatch):
    monkeypatch.setattr(aselmdb, "_ROWS_A_TRANSACTION", 5)
    with LMDBDatabase("in.aselmdb") as database:
        database.metadata = {"by": "us"}
        for number in range(12):
            atoms = bulk("FeO" if number % 2 else "MgO", "rocksalt", a=4.3)
            atoms.calc = SinglePointCalculator(atoms, energy=-number, forces=np.eye(3)[:2] / 3)
            database.write(atoms, split="train", data={"sid": number})
        database.delete([3])
    outcome = command(*APPLY, "in.aselmdb", "-o", "out.aselmdb")
    assert "Shifted 6 of 11 frames" in outcome.text
    (before, _), (after, metadata) = read("in.aselmdb"), read("out.aselmdb")
    assert metadata == {"by": "us"}
    for old, new in zip(before, after, strict=True):
        mark = {"u_shift": -2.25} if old.formula == "FeO" else {}
        assert new.energy == old.energy + sum(mark.values())
        assert new.data == old.data | mark
        assert (new.id, new.unique_id, new.split) == (old.id, old.unique_id, "train")
        assert new.toatoms() == old.toatoms() and (new.forces == old.forces).all()
    assert "row 2: this frame is already" in command(*APPLY, "out.aselmdb", "-o", "2.aselmdb").text


def test_the_three_commands_take_a_folder_of_omat24(command):
    Path("omat").mkdir()
    write_omat("omat/data.aselmdb", [omat_row(-20.0 - number) for number in range(12)])
    Path("omat/metadata.npz").write_bytes(b"sizes")
    audit = command("u-audit", "omat").text
    assert "Frames: 12." in audit and "0.0126" in audit
    assert command(*APPLY, "omat", "-o", "new").status == 0
    assert sorted(path.name for path in Path("new").iterdir()) == ["data.aselmdb", "metadata.npz"]
    # In the order of the rows' numbers, or the pairs would not have one gap.
    frames = (f"2\nenergy={-22.25 - number}\nFe 0 0 0\nO 2 2 2\n" for number in range(12))
    Path("pbe.xyz").write_text("".join(frames))
    assert command("u-shift", "fit", "pbe.xyz", "omat", "-o", "fit.json").status == 0
    fit = json.loads(Path("fit.json").read_text())
    assert (fit["shifts"], fit["standard_errors"]) == ({"Fe": -2.25}, {"Fe": 0})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (omat_row(-13.0), "row 1: energy has the Materials Project's corrections"),
        (omat_row(numbers=(26, 300)), "not those of elements"),
        (omat_row(Energy=-1), "gives energy twice"),
        ({"energy": -1}, "no array of numbers"),
        ([1, 2], "not the compressed JSON"),
        (omat_row(note="a" * 5000), "unpacks to over"),
    ],
)
def test_bad_rows_are_refused_and_nothing_is_written(command, monkeypatch, row, message):
    monkeypatch.setattr(aselmdb, "LARGEST_ROW", 4096)
    write_omat("in.aselmdb", [row])
    outcome = command(*APPLY, "in.aselmdb", "-o", "out.aselmdb")
    assert outcome.status == 2 and message in outcome.text, outcome
    assert not list(Path().glob("*out.aselmdb*"))


def test_a_corrected_energy_with_no_correction_in_it_is_raw(command):
    write_omat("in.aselmdb", [omat_row(-13.0, energy_adjustments_mp2020=[])])
    assert command(*APPLY, "in.aselmdb", "-o", "out.aselmdb").status == 0
    assert read("out.aselmdb")[0][0].energy == -15.25


def test_files_that_are_not_whole_databases(command):
    write_omat("cut.aselmdb", [omat_row()] * 300)
    whole = Path("cut.aselmdb").read_bytes()
    Path("cut.aselmdb").write_bytes(whole[: len(whole) // 2])
    Path("page.aselmdb").write_text("<html>")
    Path("omat.tar.gz").touch()
    assert "is cut short" in command("u-audit", "cut.aselmdb").text
    assert "as an ASE database" in command("u-audit", "page.aselmdb").text
    assert "unpack it" in command("u-audit", "omat.tar.gz").text
