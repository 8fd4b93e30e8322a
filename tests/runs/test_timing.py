"""pytest-benchmark's options. These are also the contract with its parts that are not public."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def timed(toy, gate, pytester):
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\ncleavage_models = ["toys:make"]')
    return lambda *arguments: gate(*arguments, results=None)


def saved():
    return sorted(Path(".benchmarks").glob("*/*.json"))


def rescale_saved(factor):
    """Stand in for a faster or slower earlier run, so that no test depends on a clock."""
    document = json.loads(saved()[-1].read_text())
    for entry in document["benchmarks"]:
        entry["stats"]["mean"] *= factor
    saved()[-1].write_text(json.dumps(document))


@pytest.mark.parametrize("workers", ["0", "2"])
def test_save_compare_and_regress(timed, junit, workers):
    common = "-n", workers, "--benchmark-autosave", "--junitxml=junit.xml"
    assert timed(*common, "-W", "error", "--benchmark-json=timing.json").status == 0
    (entry,) = json.loads(Path("timing.json").read_text())["benchmarks"]
    assert (entry["name"], entry["stats"]["rounds"]) == ("toys.make-core-plain", 204)
    assert len(saved()) == 1

    compare = *common, "--benchmark-compare", "--benchmark-compare-fail=mean:50%"
    rescale_saved(1000)
    assert timed(*compare).status == 0
    assert len(saved()) == 2

    rescale_saved(0.001)
    done = timed(*compare)
    assert done.status == 1
    assert "Traceback" not in done.text
    assert [name for name, failure in junit().items() if failure] == [
        "timing[toys.make-core-plain]"
    ]
    assert len(saved()) == 2


def test_what_cannot_be_compared_is_reported(timed):
    strict = "--benchmark-compare", "--benchmark-compare-fail=mean:50%"
    done = timed(*strict)
    assert (done.status, "not compared: there is no saved run" in done.text) == (1, True)
    timed("--benchmark-save=first", "--cleavage-sample=2")
    done = timed("--benchmark-compare")
    assert (done.status, "not compared: sample 2 then, None now" in done.text) == (0, True)
    done = timed(*strict, "--cleavage-model=toys:bare", "--cleavage-against=toys:make")
    assert (done.status, "the saved run has no entry" in done.text) == (1, True)


def test_the_projects_own_benchmarks_are_still_checked(timed, pytester):
    pytester.makepyfile("def test_own(benchmark):\n    benchmark.pedantic(sum, [range(9999)])")
    assert timed("--benchmark-autosave", "--benchmark-only").status == 0
    rescale_saved(0.001)
    done = timed("--benchmark-compare", "--benchmark-compare-fail=mean:50%")
    assert "Performance has regressed:\n\ttest_own" in done.text


@pytest.mark.parametrize("option", ["--benchmark-disable", "--benchmark-skip"])
def test_timing_can_be_turned_off(timed, option):
    assert timed(option, "--benchmark-autosave").status == 0
    assert not saved()
