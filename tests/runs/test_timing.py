"""pytest-benchmark's options. These are also the contract with its parts that are not public."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SAVE = "--benchmark-autosave"
STRICT = "--benchmark-compare", "--benchmark-compare-fail=mean:20%"
TEST = "timing[scripted.make-core-fast]"
# So that no test depends on a clock, each process that is timed takes its seconds from a list.
SCRIPTED = """
import functools, os, sys
from pathlib import Path

import toys
from pytest_cleavage.models.process import stopwatch

@functools.cache
def seconds():
    with Path("measurements").open("a") as log:
        print(os.environ["OMP_NUM_THREADS"], file=log)
    script = os.environ.get("SECONDS_EACH", "1").split(",")
    return script[len(Path("measurements").read_text().split()) - 1]

def read(self):
    print("chatter from the model", file=sys.stderr)
    return toys.misbehave(seconds())

def make(device):
    stopwatch.Stopwatch.seconds = read
    return toys.make(device)
"""


@pytest.fixture
def timed(toy, gate, pytester):
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\ncleavage_models = ["scripted:make"]')
    pytester.makepyfile(scripted=SCRIPTED)
    common = "--cleavage-data=core", "--cleavage-against=toys:make", "--junitxml=junit.xml"

    def run(*arguments, sample=1, **environment):
        Path("measurements").write_text("")
        sampled = [f"--cleavage-sample={sample}"] if sample else []
        return gate(*common, *sampled, *arguments, results=None, **environment)

    return run


def saved():
    return sorted(Path(".benchmarks").glob("*/*.json"))


def entries(path):
    return json.loads(Path(path).read_text())["benchmarks"]


def edit_saved(change):
    document = json.loads(saved()[-1].read_text())
    for entry in document["benchmarks"]:
        change(entry)
    saved()[-1].write_text(json.dumps(document))


def measurements():
    """The number of threads of each."""
    return Path("measurements").read_text().split()


def failed(junit):
    return {name: failure for name, failure in junit().items() if failure}


@pytest.mark.parametrize(
    ("saving", "comparing"), [pytest.param("0", "2", marks=pytest.mark.slow), "20"]
)
def test_save_compare_and_regress_with_other_workers(timed, junit, saving, comparing):
    done = timed("-n", saving, SAVE, "-W", "error", "--benchmark-json=timing.json", sample=None)
    assert (done.status, "chatter" in done.text) == (0, False), done
    (entry,) = entries("timing.json")
    assert (entry["name"], entry["stats"]["rounds"]) == ("scripted.make-core-fast", 24)
    assert (len(saved()), measurements()) == (1, ["1"])

    compare = "-n", comparing, SAVE, *STRICT
    assert timed(*compare, sample=None, SECONDS_EACH="1.1").status == 0
    assert (len(saved()), measurements(), junit()[TEST]) == (2, ["1"], None)

    done = timed(*compare, sample=None, SECONDS_EACH="3,1.65,2")
    assert (done.status, "Traceback" in done.text) == (1, False)
    assert list(failed(junit)) == [TEST]
    assert "PercentageRegressionCheck: 50.0" in failed(junit)[TEST]
    assert (len(saved()), measurements()) == (2, ["1"] * 3)


def test_a_slowdown_that_does_not_repeat_passes(timed):
    timed(SAVE)
    assert timed(SAVE, *STRICT, SECONDS_EACH="2,1.05").status == 0
    assert len(measurements()) == 2
    assert entries(saved()[-1])[0]["stats"]["mean"] == pytest.approx(1.05)


def test_the_real_stopwatch_counts_a_sleep(timed):
    done = timed("--cleavage-model=toys:make", "--benchmark-json=timing.json", TOY_SLEEP=0.02)
    assert done.status == 0, done
    assert entries("timing.json")[0]["stats"]["min"] > 0.01


def test_a_run_that_neither_saves_nor_compares_shows_the_shards_times_if_asked(timed):
    done = timed()
    assert (done.status, measurements()) == (0, [])
    assert "time per structure" not in done.text
    assert "cleavage on core, time per structure" in timed("--benchmark-enable").text


def test_what_cannot_be_compared_is_reported(timed):
    done = timed(*STRICT, SAVE)
    assert (done.status, "not compared: there is no saved run" in done.text) == (1, True)
    done = timed("--benchmark-compare", sample=2)
    assert (done.status, "not compared: sample 1 then, 2 now" in done.text) == (0, True)
    assert "1 skipped" in done.text
    done = timed(*STRICT, "--cleavage-model=toys:bare")
    assert (done.status, "the saved run has no entry" in done.text) == (1, True)
    done = timed(STRICT[1])
    assert (done.status, "needs --benchmark-compare" in done.text) == (1, True)


def test_a_run_saved_by_the_first_release_fails_with_the_step_to_take(timed, junit):
    def as_released(entry):
        info = entry["extra_info"]
        entry["extra_info"] = {name: info[name] for name in ("device", "sample", "part", "data")}
        entry["extra_info"]["threads"] = "1"

    timed(SAVE)
    edit_saved(as_released)
    assert timed(*STRICT).status == 1
    assert "timed in another way" in failed(junit)[TEST]
    assert SAVE in failed(junit)[TEST]


@pytest.mark.parametrize("option", ["--benchmark-disable", "--benchmark-skip"])
def test_saving_can_be_turned_off_but_not_a_comparison(timed, junit, option):
    assert timed(option, SAVE).status == 0
    assert timed(PYTEST_ADDOPTS=f"{option} {SAVE}").status == 0
    assert not saved()
    assert timed(SAVE, PYTEST_ADDOPTS=option).status == 0
    assert timed(*STRICT, PYTEST_ADDOPTS=option, SECONDS_EACH="2,2,2").status == 1
    assert "slower than" in failed(junit)[TEST]


def test_a_comparison_without_the_plugin_is_refused(timed):
    done = timed(*STRICT, PYTEST_ADDOPTS="-p no:benchmark")
    assert (done.status, "unrecognized arguments: --benchmark-compare" in done.text) == (4, True)
    assert timed("-p", "no:benchmark").status == 0


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"TOY_ON": "*", "TOY_FAULT": "nan"}, "the model failed in this run"),
        ({"SECONDS_EACH": "raise"}, "no good"),
        ({"SECONDS_EACH": ",".join(["exit"] * 40)}, "the model process died"),
    ],
    ids=["failed slabs", "error", "crash"],
)
def test_a_timing_that_cannot_be_measured_fails(timed, junit, environment, reason):
    done = timed(*STRICT, SAVE, **environment)
    assert (done.status, "INTERNALERROR" in done.text) == (1, False)
    (message,) = (text for test, text in failed(junit).items() if test.startswith("timing["))
    assert message.startswith("not timed: ") and reason in message
    assert not saved()


def test_an_incomplete_run_does_not_pass(timed):
    done = timed(*STRICT, "-k", "not 1", sample=3)
    assert (done.status, measurements()) == (1, []), done


def test_remote_workers_are_refused(timed, junit, pytester):
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = next(line for line in server.stdout if "127.0.0.1" in line).split()[-1]
            spec = f"socket=127.0.0.1:{port.strip(')')}//chdir={pytester.path}"
            done = timed("-d", "--tx", spec, *STRICT)
        finally:
            server.kill()
    assert (done.status, list(failed(junit))) == (1, [TEST]), done
    assert "without --tx" in failed(junit)[TEST]


def test_the_projects_own_benchmarks_are_still_checked(timed, pytester):
    pytester.makepyfile("def test_own(benchmark):\n    benchmark.pedantic(sum, [range(9999)])")
    assert timed(SAVE, "--benchmark-only").status == 0
    edit_saved(lambda entry: entry["stats"].update(mean=1e-9))
    done = timed(*STRICT, SECONDS_EACH="1,1,1")
    assert "Performance has regressed:\n\ttest_own" in done.text
