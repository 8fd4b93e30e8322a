"""How the gate sits in a pytest session: selection, fixtures and other plugins."""

import json
import subprocess
import sys

import pytest

OWN = "def test_own():\n    assert True"


def test_a_run_that_does_not_ask_is_not_touched(gate, pytester):
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\ncleavage_models = ["chgnet"]')
    pytester.makepyfile(
        """
        import sys

        def test_nothing_heavy_is_loaded():
            assert not {"numpy", "ase", "torch"} & set(sys.modules)

        def test_needs_a_model(cleavage_result):
            assert False
        """
    )
    done = gate(results=None)
    assert done.status == 0
    assert "1 passed, 1 skipped" in done.text


def test_the_suite_is_added_to_the_projects_tests(toy, pytester, junit):
    pytester.makepyfile(test_own=OWN)
    assert "10 passed" in toy("-o", "python_functions=test_o*").text
    pytester.makepyfile(test_broken="import nothing_of_the_kind")
    done = toy("--cleavage-only", "--junitxml=junit.xml", "-n2")
    assert done.status == 0
    assert set(junit()) == {"gate[toys.make-core]"} | {
        f"test_shard[toys.make-core-{number}of8]" for number in range(1, 9)
    }


def test_fixtures(toy, pytester):
    pytester.makepyfile(
        """
        import sys

        import numpy as np
        import pytest
        from ase import Atoms

        def test_by_hand(cleavage_model, cleavage_shard, cleavage_result, cleavage_device):
            slab, bulk = cleavage_shard.slabs[0], cleavage_shard.bulks[0]
            whole, cell = cleavage_model.energies([slab, bulk])
            area = np.linalg.norm(np.cross(*slab.cell[:2]))
            value = 1000 * (whole - len(slab) / len(bulk) * cell) / (2 * area)
            assert cleavage_result.predictions[cleavage_shard.ids[0]] == pytest.approx(value)
            assert 4 < cleavage_shard.references.min() < 500
            assert (cleavage_model.name, cleavage_device) == ("toys.make", "cpu")
            assert not {"toys", "scipy"} & set(sys.modules)  # scipy adds a third to a small run.
            cleavage_result.predictions.clear()

        def test_a_molecule_does_not_meet_its_images(cleavage_model):
            alone, = cleavage_model.energies([Atoms("O", cell=[2, 2, 2])])
            assert alone == 0
        """
    )
    done = toy()
    assert done.status == 0, done
    assert "18 passed" in done.text


@pytest.mark.parametrize(
    "selection",
    [
        ["-k", "1of8"],
        ["-k", "not 1of8", "-n2"],
        ["--deselect=cleavage::test_shard[toys.make-core-3of8]"],
    ],
)
def test_a_partial_run_fails_and_writes_no_baseline(toy, command, selection):
    toy.baseline.unlink()
    done = toy("--cleavage-update", "--cleavage-data=core", *selection)
    assert done.status == 1
    assert "the run is incomplete" in done.run["problems"][0]
    assert command("accept").status == 1
    assert not toy.baseline.exists()


def test_no_gate_passes_if_another_model_was_left_out(toy):
    done = toy("--cleavage-model=toys:bare", "-k", "toys.make")
    assert [run["passed"] for run in done.runs] == [False, False]


@pytest.mark.parametrize(
    "arguments", [["-m", "not cleavage"], ["--collect-only"], ["--setup-plan"]]
)
def test_a_run_of_no_shard_has_no_gate(toy, pytester, arguments):
    pytester.makepyfile(test_own=OWN)
    done = toy("-v", *arguments)
    assert done.status == 0
    assert "gate[" not in done.text
    assert not any(run["passed"] for run in done.runs)


def test_stopping_at_the_first_failure_then_rerunning_it(toy):
    assert "the run is incomplete" in toy("-x", TOY_ON="Al8", TOY_FAULT="raise").text
    again = toy("--lf")
    assert (again.status, len(again.run["predictions"])) == (0, 102)


def test_an_interrupt_has_no_passing_gate(toy, pytester):
    pytester.makepyfile(
        interrupt="""
        def pytest_runtest_setup(item):
            if "5of8" in item.name:
                raise KeyboardInterrupt
        """
    )
    done = toy("-p", "interrupt")
    assert done.status == pytest.ExitCode.INTERRUPTED
    assert not done.run["passed"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-W", "error", "-n2", "--strict-markers"],
        ["-p", "no:xdist", "-W", "error"],
        ["-p", "no:cacheprovider", "-p", "no:benchmark"],
        ["--random-order", "-n2"],
        ["--import-mode=importlib", "-s", "-q"],
    ],
)
def test_other_options(toy, arguments):
    done = toy(*arguments)
    assert done.status == 0, done
    assert "9 passed" in done.text


def test_options_in_the_ini_file(toy, gate, pytester, monkeypatch):
    pytester.makepyprojecttoml(
        """
        [tool.pytest]
        cleavage_models = ["toys.py:make"]
        cleavage_sample = 3
        cleavage_json = "out/ini.json"
        """
    )
    monkeypatch.chdir(pytester.mkdir("inner"))
    assert gate("--cleavage", results=None).status == 0
    assert json.loads((pytester.path / "out/ini.json").read_text())["runs"][0]["sample"] == 3


def test_two_runs_share_a_cold_cache(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path / "cold"))
    arguments = [sys.executable, "-m", "pytest", "--cleavage-model=toys:make"]
    both = [subprocess.Popen(arguments) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    (converted,) = (tmp_path / "cold/data").iterdir()
    (converted / "twin.npy").write_bytes(b"cut short")
    assert toy().status == 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--cleavage-model=chgnt", "Unknown model 'chgnt'. Did you mean chgnet"),
        ("--cleavage-model=absent.py:make", "There is no file"),
        ("--cleavage-checkpoint=runs/*.model", "nothing matches 'runs/*.model'"),
        ("--cleavage-checkpoint=", "was given no value"),
        ("--cleavage-tolerance=mpae=1", "Did you mean"),
        ("--cleavage-tolerance=mape=nan", "X is a number of 0 or more"),
        ("--cleavage-limit=mape:halogens=3", "no slab in the slice 'halogens'"),
        ("--cleavage-suite=hubard", "Did you mean hubbard"),
        ("--cleavage-sample=0", "must be 1 or more"),
        ("--cleavage-part=0/4", "with I from 1 to N"),
        ("--cleavage-part=1/85", "more than 84 parts"),
        ("--cleavage-timeout=-1", "above 0"),
        ("--cleavage-python=nowhere/python", "no Python interpreter"),
        ("--cleavage-data=absent.json", "There is no file or folder"),
        ("--cleavage-against=absent.json", "there is no file"),
        ("--cleavage-data= ", "was given no value"),
        ("--cleavage-html=results.json", "also an input or another output"),
    ],
)
def test_a_bad_option_is_refused_at_once(gate, pytester, argument, message):
    arguments = "--cleavage-model=toys:make", "--cleavage-json=results.json", argument
    with pytest.raises(pytest.UsageError) as refusal:
        pytester.parseconfigure(*arguments)
    assert message in str(refusal.value)


def test_a_flag_with_no_model_is_not_ignored(gate):
    done = gate("--cleavage-only")
    assert done.status == pytest.ExitCode.USAGE_ERROR
    assert "Name a model" in done.text


def test_a_long_run_shows_its_progress(toy, pytester):
    pytester.makeconftest(
        "from pytest_cleavage.plugin import progress\nprogress.SECONDS_BETWEEN_LINES = 0"
    )
    assert toy("-n2").text.count(" of 102 done, about 0:00:") == 6  # Not the first, nor the last.
