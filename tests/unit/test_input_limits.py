"""Files too large to read, and cells too odd to run, are refused before they cost much."""

import gzip
import json
import tracemalloc
import zipfile

import pytest
from samples import open_set, pairs, paper_rows, write_xyz

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import bounded, inputs, json_rows, records, xyz

#: 256 MiB of one character once unpacked, since gzip's members may follow one another.
ENDLESS = {character: gzip.compress(character * (1 << 20)) * 256 for character in (b"1", b"\n")}


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [
        ("a.xyz", "", "1\n\nH 0 0 0\n" * 2),
        ("a.json", "[", "{},"),
        ("a.csv", "miller,bulk\n", "1,1\n"),
    ],
)
def test_slabs_are_counted_before_any_is_read(tmp_path, monkeypatch, name, start, row):
    monkeypatch.setattr(records, "MOST_SLABS", 2000)
    (tmp_path / name).write_text(start + row * 2001)
    with pytest.raises(CleavageError, match="more than the limit of 2,000 slabs"):
        open_set(tmp_path / name)


def test_a_set_of_just_the_most_slabs_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MOST_SLABS", 3)
    assert len(open_set(write_xyz(tmp_path / "three.xyz", pairs("Al"))).table) == 3


@pytest.mark.parametrize(
    ("name", "start", "character", "message"),
    [
        ("a.xyz.gz", "", b"1", "a line of over 16 MiB"),
        ("a.csv.gz", "", b"1", "a line of over 16 MiB"),
        ("a.zip", "2\n", b"1", "a line of over 16 MiB"),
        ("a.json.gz", '["', b"1", "a row has over 8 MiB"),
        ("a.json.gz", "[", b"1", "thousands of digits"),
        ("a.xyz.gz", "", b"\n", "of blank space"),
        ("a.json.gz", "[", b"\n", "of blank space"),
        ("a.csv.gz", "miller,bulk\n", b"\n", "of blank space"),
    ],
)
def test_an_endless_file_is_refused_in_little_memory(
    tmp_path, monkeypatch, name, start, character, message
):
    monkeypatch.setattr(json_rows, "_LARGEST_VALUE", 8 << 20)
    monkeypatch.setattr(bounded, "LONGEST_BLANK", 1 << 14)
    path, packed = tmp_path / name, gzip.compress(start.encode()) + ENDLESS[character]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.xyz.gz", packed)
    else:
        path.write_bytes(packed)
    tracemalloc.start()
    try:
        with pytest.raises(CleavageError, match=message):
            open_set(path)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_training_sets_have_the_limits_on_lines_and_frames(tmp_path, command, monkeypatch):
    (tmp_path / "line.xyz.gz").write_bytes(ENDLESS[b"1"])
    assert "a line of over 16 MiB" in command("u-audit", tmp_path / "line.xyz.gz").text
    monkeypatch.setattr(xyz, "LARGEST_FRAME", 1 << 20)
    (tmp_path / "frame.xyz").write_text("1000\n\n" + f"H 0 0 0 {'1' * 2000}\n" * 1000)
    assert "this frame has over 1 MiB" in command("u-audit", tmp_path / "frame.xyz").text


def test_size_limits(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(inputs.MOST_BYTES + 1)
    with pytest.raises(CleavageError, match="the limit is 8 GiB"):
        open_set(tmp_path / "huge.json")
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1\n" * 1000))
    with (
        pytest.raises(CleavageError, match="unpacks to over"),
        inputs.open_text(tmp_path / "a.gz", most_bytes=1000) as text,
    ):
        text.read()


@pytest.mark.parametrize("filler", ["a", "a=[ ", "a={ ", "a=[[1] ", "a=( "])
def test_a_long_comment_line_is_read(filler):
    assert xyz.Frame("", filler * 100_000 + " last=1", []).info["last"] == "1"


@pytest.mark.parametrize("which", ["structure_slab", "structure_bulk"])
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([[0.001, 0, 0], [0, 0.001, 0], [0, 0, 1e8]], "a length of over 10,000 Å"),
        ([[0.001, 0, 0], [0, 500, 0], [0, 0, 500]], "only 0.001 Å thick"),
        ([[9, 0, 0], [9, 0.2, 0], [0, 0, 500]], "0.2 Å from their own images"),
    ],
)
def test_a_cell_that_no_model_could_get_through(tmp_path, which, cell, message):
    (row,) = paper_rows(pairs("Al")[:1])
    row[which]["lattice"]["matrix"] = cell
    (tmp_path / "a.json").write_text(json.dumps([row | {"checked": True}]))
    with pytest.raises(CleavageError, match=message):
        open_set(tmp_path / "a.json")
