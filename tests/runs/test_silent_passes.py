"""What was asked for runs, or the exit status is not 0."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import samples

OWN = (
    "import os, pytest\n\n@pytest.mark.unit\ndef test_own():\n    assert not os.environ.get('OWN')"
)
INI = "[tool.pytest.ini_options]\nmarkers = ['unit']\n"
WORSE = {"TOY_SCALE": 0.5}


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize("addopts", ["-m unit", "-k own", "--deselect=cleavage"])
def test_a_selection_in_addopts_does_not_drop_the_gate(toy, pytester, addopts, workers):
    pytester.makepyfile(test_own=OWN)
    pytester.makepyprojecttoml(f"{INI}addopts = '{addopts}'")
    done = toy("-n", workers, **WORSE)
    assert (done.status, len(done.run["predictions"])) == (1, 102)
    assert "1 failed, 9 passed" in done.text


def test_nor_does_a_conftest_that_deselects_and_looks_at_paths(toy, pytester):
    pytester.makeconftest(
        """
        def pytest_collection_modifyitems(config, items):
            items[:] = [i for i in items if i.path.relative_to(config.rootpath).parts[0] == "unit"]

        def pytest_collection_finish(session):
            for item in session.items:
                item.path.relative_to(session.config.rootpath)
        """
    )
    assert toy().run["passed"]
    typed = toy("-k", "shard")
    assert (typed.status, "INTERNALERROR" in typed.text) == (1, False)


@pytest.mark.parametrize("option", [["--lf"], ["--lf", "--lfnf=none", "-n2"], ["--stepwise"]])
def test_rerunning_failures_runs_the_gate_again(toy, pytester, option):
    pytester.makepyfile(test_own=OWN)
    assert "2 failed" in toy(OWN=1, **WORSE).text
    again = toy(*option, **WORSE)
    assert (again.status, len(again.run["predictions"])) == (1, 102)
    assert toy(*option).status == 0


def test_a_typed_selection_that_leaves_no_shard_fails_unless_it_says_so(toy, gate, pytester):
    pytester.makepyfile(test_own=OWN)
    pytester.makepyprojecttoml(f"{INI}cleavage = true\ncleavage_models = ['toys:make']")
    dropped = toy("-m", "unit")
    assert (dropped.status, "No shard ran" in dropped.text) == (1, True)
    assert toy("--deselect=cleavage").status == 0
    assert gate("-k", "own", results=None).status == 0  # Only the ini file asked for the gate.


@pytest.mark.parametrize(
    ("ini", "arguments", "message"),
    [
        ("", ["--cleavage-limit=adsorption.mae=0.1"], "adsorption suite, which is not running"),
        ("", ["--cleavage-tolerance=adhesion=0.1"], "adhesion suite, which is not running"),
        ("cleavage_limit = ['faulty_u=0']", [], "approach suite, which is not running"),
        ("", ["--cleavage-tolerance=element_mape=1"], "no element has the 100 slabs"),
        ("", ["--cleavage-limit=force_mae=1"], "it has no ref_forces"),
        (
            "",
            ["--cleavage-data=core", "--cleavage-data=wide", "--cleavage-limit=mape:O=9"],
            "DATA.",
        ),
    ],
)
def test_a_rule_that_cannot_be_applied_is_refused(toy, pytester, ini, arguments, message):
    pytester.makepyprojecttoml(INI + ini)
    with pytest.raises(pytest.UsageError) as refusal:
        pytester.parseconfigure("--cleavage-model=toys:make", *arguments)
    assert message in str(refusal.value)


def test_an_ini_rule_is_for_the_ini_files_suites(toy, pytester):
    cell = 'Lattice="6 0 0 0 6 0 0 0 20"'
    Path("mine.xyz").write_text(
        f"1\n{cell} ref_energy=-1\nO 0 0 0\n1\n{cell} ref_energy=-5\nFe 0 0 0\n"
        f"2\n{cell} ref_energy=-7\nFe 0 0 0\nO 0 0 2\n"
    )
    settings = "cleavage_suite = ['adsorption']\ncleavage_data = 'mine.xyz'\n"
    pytester.makepyprojecttoml(f"{INI}{settings}cleavage_limit = ['mae=0.1']")
    (problem,) = toy("--cleavage-update").run["problems"]
    assert problem.endswith("eV, past its limit 0.1")
    narrowed = toy("--cleavage-suite=cleavage")
    assert (narrowed.status, "limit mae=0.1 is not applied" in narrowed.text) == (0, True)


def test_every_data_set_is_gated(toy, pytester, junit):
    samples.write_xyz("own.xyz", samples.pairs("Al", "Cu"))
    both = "--cleavage-data=core", "--cleavage-data=own.xyz"
    assert toy(*both, "--cleavage-update", "-n2").status == 0
    done = toy(*both, "--junitxml=junit.xml", TOY_ON="Mo", TOY_FAULT=-5)
    assert {run["data"]: run["passed"] for run in done.runs} == {"core": False, "own": True}
    assert {"gate[toys.make-core]", "gate[toys.make-own]"} < set(junit())
    pytester.makepyprojecttoml(f"{INI}cleavage_data = ['core', 'own.xyz']")
    done = toy("--cleavage-limit=own.mape=1")
    assert {run["data"]: run["passed"] for run in done.runs} == {"core": True, "own": False}


def test_two_sets_of_one_name_keep_their_baselines_apart(toy):
    for folder, material in (("a", "Al"), ("b", "Cu")):
        Path(folder).mkdir()
        samples.write_xyz(f"{folder}/test.xyz", samples.pairs(material))
    a, b = "--cleavage-data=a/test.xyz", "--cleavage-data=b/test.xyz"
    assert "would share the baselines of test" in toy(a, b).text
    assert toy(b, "--cleavage-update").status == 0
    assert "is that of b/test.xyz" in toy(a, "--cleavage-update").run["problems"][0]
    assert toy(b).status == 0
    samples.write_xyz("b/test.xyz", samples.pairs("Pt"))
    assert toy(b, "--cleavage-update").status == 0


def test_a_projects_own_model_is_found_from_any_rootdir_and_has_no_stock_baseline(
    gate, pytester, command
):
    pytester.makepyprojecttoml('[tool.cleavage.models.chgnet]\nfactory = "toys.py:make"')
    (pytester.mkdir("tests") / "pytest.ini").write_text("[pytest]")
    arguments = "tests", "--cleavage-model=chgnet", "--cleavage-data=core"
    done = gate(*arguments)
    assert "chgnet" not in done.run["provenance"]["packages"]
    assert "there is no baseline baselines/cleavage/core/chgnet.json" in done.run["problems"][0]
    assert command("accept").status == 0
    assert Path("tests/baselines/cleavage/core/chgnet.json").exists()
    assert gate(*arguments).status == 0


def test_a_finished_run_leaves_nothing_to_resume_even_if_it_failed(toy):
    assert toy("--cleavage-resume", TOY_ON="Al8", TOY_FAULT="raise").status == 1
    done = toy("--cleavage-resume", TOY_ON="Cu8", TOY_FAULT=-9)
    assert (done.status, "0 saved shards" in done.text) == (1, True)


def test_pieces_from_other_code_are_not_joined(toy, command):
    toy("-k", "not 8of8")
    toy("--cleavage-part=1/2", results="1.json")
    with Path("toys.py").open("a") as source:
        source.write("# A change that no probe or audited structure would show.\n")
    assert "differ from this run in the model's source code" in toy("--cleavage-resume").text
    toy("--cleavage-part=2/2", results="2.json")
    assert "differ in the model's source code" in command("merge", "1.json", "2.json").text


@pytest.mark.parametrize(
    "fault", ["--cleavage-data=absent.xyz", "--cleavage-model=absent:make", "--cleavage-modle=x"]
)
def test_accept_does_not_adopt_the_run_before_one_that_could_not_start(toy, gate, command, fault):
    before = toy.baseline.read_text()
    toy(**WORSE)
    assert gate(fault).status != 0
    assert command("accept").status != 0
    assert toy.baseline.read_text() == before


def test_a_new_baseline_is_shown_beside_the_one_that_it_replaces(toy, command):
    old = json.loads(toy.baseline.read_text())["metrics"]["mape"]
    new = toy(**WORSE).run["metrics"]["mape"]
    accepted, back = command("accept"), toy("--cleavage-update")
    for done, values in ((accepted, (old, new)), (back, (new, old))):
        (row,) = (line.split() for line in done.text.splitlines() if line.startswith("  MAPE (%)"))
        assert (done.status, row[2:4]) == (0, [f"{value:.2f}" for value in values])
    assert "the old baseline would have failed this run" in accepted.text


def test_a_model_that_does_not_repeat_itself_is_no_baseline(gate, pytester):
    pytest.importorskip("torch")
    pytester.makepyfile(
        dropout="""
        import torch, toys

        class Noisy(toys.Toy):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Dropout(0.1)

            def calculate(self, atoms=None, *_):
                self.scale = self.layer(torch.ones(1000)).mean().item()
                super().calculate(atoms)
        """
    )
    arguments = "--cleavage-model=dropout:Noisy", "--cleavage-data=core", "--cleavage-sample=1"
    done = gate(*arguments, "--cleavage-update")
    assert (done.status, "training mode" in done.run["problems"][0]) == (1, True)
    assert not Path("baselines").exists()


def test_references_in_another_unit_are_no_baseline_until_it_is_named(toy):
    chosen = samples.pairs("Li")
    for slab, _ in chosen:
        slab.info["ref_cleavage_energy"] *= 0.5 * 16.02  # J/m², and small enough to pass for eV/Å²
    samples.write_xyz("own.xyz", chosen)
    arguments = "--cleavage-data=own.xyz", "--cleavage-update"
    refused = toy(*arguments, TOY_SCALE=0.15)
    assert "eV/Å² and J/m² differ by 16" in refused.run["problems"][0]
    assert toy(*arguments, "--cleavage-unit=J/m2", TOY_SCALE=0.15).status == 0


@pytest.mark.skipif(not shutil.which("setpriv") and os.geteuid() == 0, reason="root can write")
def test_a_read_only_cache_is_enough(toy, pytester, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path))
    toy()
    paths = [tmp_path, *tmp_path.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    # Without this capability, root too is held to the files' modes.
    limited = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for arguments in (["-n2"], ["--cleavage-suite=adhesion", "--cleavage-update"]):
        command = [*limited, sys.executable, "-m", "pytest", "--cleavage-model=toys:make"]
        assert pytester.run(*command, *arguments).ret == 0
    assert [tmp_path, *tmp_path.rglob("*")] == paths


def test_a_factory_file_may_spawn_processes(toy, gate, pytester):
    pytester.mkdir("elsewhere").joinpath("spawns.py").write_text(
        "import multiprocessing, toys\n\n"
        "def scale():\n    return 1.0\n\n"
        "def make():\n"
        "    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        return toys.Toy(pool.apply_async(scale).get(60))\n"
    )
    done = gate("--cleavage-model=elsewhere/spawns.py:make", "--cleavage-against=toys:make")
    assert done.status == 0, done


def test_a_fixture_may_be_asked_for_by_name(toy, pytester):
    pytester.makepyfile(
        "def test_late(request):\n"
        "    assert request.getfixturevalue('cleavage_model').name == 'toys.make'"
    )
    assert "10 passed" in toy().text
    assert "has 2 values of cleavage_model" in toy("--cleavage-model=toys:bare").text
