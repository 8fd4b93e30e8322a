"""Baselines and results written by each release open whole, and go on gating."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import toys

from pytest_cleavage import compare, evaluate, results
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.results.baseline import Baseline

FOLDER = Path(__file__).parents[1] / "released/format-1"
SECOND = FOLDER.with_name("format-2")


def holds(new, old):
    """Whether every value of `old` is in `new`."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "project"))


@pytest.mark.parametrize(
    "path",
    sorted(FOLDER.parent.glob("*/baselines/*/*/*")),
    ids=lambda p: f"{p.parent.name}-{p.stem}",
)
def test_a_baseline_keeps_every_value(path, tmp_path):
    Baseline.read(path).write(tmp_path / "again.json")
    old, new = (json.loads(each.read_text()) for each in (path, tmp_path / "again.json"))
    del old["checksum"], old["format"]
    assert holds(new, old)
    assert Baseline.read(tmp_path / "again.json") == Baseline.read(path)


@pytest.mark.parametrize("name", ["passed", "failed", "part-1"])
def test_results_keep_every_value(name):
    old = json.loads((FOLDER / f"{name}.json").read_text())
    assert [table.pop("published") for table in old["tables"]]  # The source says that now.
    assert holds(json.loads(results.read(FOLDER / f"{name}.json").to_json()), old)


@pytest.mark.parametrize("name", ["ranked", "failed"])
def test_results_of_the_second_release_keep_every_value(name):
    path = SECOND / f"{name}.json"
    assert holds(json.loads(results.read(path).to_json()), json.loads(path.read_text()))


@pytest.mark.parametrize(
    ("kind", "path", "data"),
    [
        (toys.Toy, FOLDER / "baselines/cleavage/core/toys.make.json", "core"),
        (toys.Dynamic, SECOND / "baselines/cleavage/wide/toys.dynamic.json", "wide"),
        (
            toys.Dynamic,
            SECOND / "baselines/cleavage/mine/toys.dynamic.json",
            SECOND / "mine.extxyz",
        ),
        (toys.Dynamic, SECOND / "baselines/relaxed/facets/toys.dynamic.json", "facets"),
    ],
)
def test_they_still_gate(kind, path, data):
    suite = path.parts[-3]
    broken = toys.Toy(0.3) if kind is toys.Toy else toys.Dynamic(np.full(119, 0.1))
    sound, failed = (compare(evaluate(model, suite, data), path) for model in (kind(), broken))
    assert sound.passed, sound
    assert {"mae", "material"} & {each.what for each in failed.failures}


def test_the_commands_take_them(project, command):
    shown = command("report", "failed.json", "--html=a.html", "--csv=a.csv", "--markdown=a.md")
    assert shown.status == 0
    assert "FAILED toys.make" in shown.text and "Al/1,1,0/0: RuntimeError: no good" in shown.text
    merged = command("merge", "part-2.json", "part-1.json")
    assert (merged.status, "PASSED toys.make" in merged.text) == (0, True)
    assert command("accept", "failed.json").status == 1
    assert command("accept", "passed.json", "--baselines=new").status == 0
    name = "cleavage/core/toys.make.json"
    new, old = (Baseline.read(Path(folder, name)) for folder in ("new", "baselines"))
    assert new.predictions == old.predictions and new.metrics.items() >= old.metrics.items()


def test_a_field_from_a_later_release_is_no_damage(project):
    document = json.loads(Path("passed.json").read_text())
    for part in (document, document["rules"], document["runs"][0], document["tables"][0]):
        part["added_later"] = 1
    Path("later.json").write_text(json.dumps(document))
    assert results.read(Path("later.json")).runs[0][1].passed


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("predictions", {"Al/1,0,0/0": "high"}, "runs[0].predictions"),
        ("baseline_name", "../elsewhere", "runs[0].baseline_name"),
        ("table", 7, "a run's table is missing"),
    ],
)
def test_a_damaged_field_is_named(project, key, value, named):
    document = json.loads(Path("passed.json").read_text())
    document["runs"][0][key] = value
    Path("damaged.json").write_text(json.dumps(document))
    with pytest.raises(CleavageError, match="is damaged") as error:
        results.read(Path("damaged.json"))
    assert named in str(error.value)
