"""A baseline goes on gating the rows that it holds when its set is corrected or extended."""

import functools
import json
import shutil
import unicodedata
from pathlib import Path

import ase.io
import pytest
import samples

from pytest_cleavage.core import files
from pytest_cleavage.results.baseline import Baseline

RELEASED = Path(__file__).parents[1] / "released/format-2"
BASELINE = Path("baselines/cleavage/mine/toys.dynamic.json")


@pytest.fixture(params=["of 0.2.0", "of today"])
def mine(gate, request):
    """A project with a set of Al, MgO and Si, and a baseline on it."""
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    run = functools.partial(gate, "--cleavage-model=toys:dynamic", "--cleavage-data=mine.extxyz")
    run.is_old = request.param == "of 0.2.0"
    if not run.is_old:
        assert run("--cleavage-update").status == 0
    frames = ase.io.read("mine.extxyz", ":")
    run.pairs = list(zip(frames[::2], frames[1::2], strict=True))
    return run


def test_new_rows_are_counted_and_the_old_ones_and_their_forces_still_gate(mine):
    samples.write_xyz("mine.extxyz", mine.pairs + samples.pairs("Cu", "AlNi"))
    done = mine()
    assert done.status == 0, done
    assert "7 slabs are scored on today's references; 6 new slabs are not gated" in done.text
    assert ("too old to show" in done.text) == mine.is_old
    assert done.run["audit"]["structures"].keys() >= Baseline.read(BASELINE).audit.structures.keys()
    assert (
        mine(TOY_BUG="energy += 9 * (set(atoms.symbols) == {'Si'} and len(atoms) > 2)").status == 1
    )
    assert mine("--cleavage-update").status == 0
    assert "the set has changed" not in mine().text


def test_both_sides_are_scored_on_corrected_references(mine):
    before = mine().run["metrics"]["mape"]
    for slab, _ in mine.pairs:
        slab.info["ref_cleavage_energy"] *= 1.1
        slab.info["set_version"] = 2
    samples.write_xyz("mine.extxyz", mine.pairs)
    done = mine()
    assert done.status == 0 and "the set has changed to version 2" in done.text
    assert done.run["baseline_metrics"]["mape"] == done.run["metrics"]["mape"] != before
    assert json.loads(Path("results.json").read_text())["tables"][0]["version"] == "2"


def test_a_row_that_is_gone_is_named_and_a_set_with_none_of_them_fails(mine):
    samples.write_xyz("mine.extxyz", mine.pairs[1:])
    done = mine()
    assert done.status == 0 and "1 are no longer in the set (Al/1,0,0/0)" in done.text
    samples.write_xyz("mine.extxyz", samples.pairs("Cu"))
    assert "they share no slab" in mine().run["problems"][0]


def test_an_element_that_only_new_rows_hold_is_not_lost(mine, pytester):
    samples.write_xyz("mine.extxyz", mine.pairs + samples.pairs("Cu"))
    table = '[tool.pytest.ini_options]\n[tool.cleavage.models.few]\nfactory = "toys:dynamic"\n'
    for elements, status in ((["Al", "Mg", "O", "Si"], 0), (["Al", "Mg", "O", "Cu"], 1)):
        pytester.makepyprojecttoml(f"{table}elements = {elements}")
        done = mine("--cleavage-model=few", "--cleavage-against=toys.dynamic")
        assert done.status == status, done


def test_a_baseline_with_decomposed_names_finds_its_rows(mine):
    name = unicodedata.normalize("NFD", "Ål")
    document = json.loads(BASELINE.read_text().replace('"Al/', f'"{name}/'))
    del document["checksum"]
    checksum = files.checksum(json.loads(json.dumps(document), parse_int=float))
    BASELINE.write_text(json.dumps(document | {"checksum": checksum}))
    Path("mine.extxyz").write_text(Path("mine.extxyz").read_text().replace("=Al ", f"={name} "))
    done = mine()
    assert done.status == 0 and len(done.run["baseline_predictions"]) == 7
