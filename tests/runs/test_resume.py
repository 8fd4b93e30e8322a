"""Kill a run, and go on with it. CLEAVAGE_KILLS=50 gives the long form of the random test."""

import json
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import samples

KILLS = int(os.environ.get("CLEAVAGE_KILLS", 3))


def lines(path):
    return len(Path(path).read_text().splitlines()) if Path(path).exists() else 0


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def left_behind(mark):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TOY_LOG") == mark:
                found.append(process)
    return found


def start(log, *arguments, **environment):
    return psutil.Popen(
        [sys.executable, "-m", "pytest", "--cleavage-model=toys:make", *arguments],
        env=os.environ | {"TOY_LOG": log, **environment},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def test_resume_computes_only_the_rest(toy, pytester):
    log = str(pytester.path / "calls")
    hanging = start(log, TOY_ON="Al8", TOY_FAULT="hang")
    wait_until(lambda: lines(log) and Path(log).read_text().endswith("\nAl8\n"))
    hanging.kill()
    hanging.wait()
    wait_until(lambda: not left_behind(log))
    done = toy("--cleavage-resume", "-n2", TOY_LOG="rest")
    assert done.status == 0
    assert done.run["predictions"] == json.loads(toy.baseline.read_text())["predictions"]
    toy("--cleavage-resume", "-n2", TOY_LOG="all")  # A finished run leaves nothing to reuse.
    assert lines("rest") < lines("all") - 15


@pytest.mark.slow
def test_nothing_is_reused_unless_asked(toy):
    toy("-k", "not 8of8")
    toy("-k", "1of8", TOY_SCALE=2)  # A false start destroys nothing.
    assert toy("--cleavage-resume", TOY_LOG="rest").status == 0
    toy("-k", "not 8of8")
    toy(TOY_LOG="all")
    assert lines("all") > lines("rest") + 80


def test_pieces_that_do_not_belong_are_refused(gate):
    Path("w.txt").write_text("1")
    samples.write_xyz("own.xyz", samples.pairs("Al", "Cu"))
    run = "--cleavage-model=toys:make", "--cleavage-checkpoint=w.txt", "--cleavage-data=own.xyz"
    gate(*run, "-k", "1of2")

    def refusal(*arguments, **environment):
        done = gate(*run, "--cleavage-resume", *arguments, **environment)
        assert done.status != 0
        return done.text.partition("the saved shards differ from this run in ")[2]

    assert refusal(TOY_SCALE=1.001).startswith("probe energies")
    assert refusal("--cleavage-sample=1").startswith("settings")
    Path("w.txt").write_text("1.0")
    assert refusal().startswith("weights")
    samples.write_xyz("own.xyz", samples.pairs("Al", "Pt"))
    assert refusal().startswith("data")


@pytest.mark.parametrize("seed", range(KILLS))
@pytest.mark.slow
def test_a_kill_at_a_random_moment(toy, pytester, seed):
    log = str(pytester.path / "calls")
    controller = start(log, "-n2", TOY_SLEEP="0.002")
    calls = random.Random(seed).randint(1, 190)
    wait_until(lambda: lines(log) >= calls)
    workers = controller.children()
    models = [model for worker in workers for model in worker.children()]
    models = [model for model in models if "python" in model.name()]
    with suppress(psutil.NoSuchProcess):
        random.Random(seed).choice([[controller], workers, models][seed % 3]).kill()
    controller.wait(120)
    wait_until(lambda: not left_behind(log))
    done = toy("--cleavage-resume")
    assert done.status == 0, done
    assert done.run["predictions"] == json.loads(toy.baseline.read_text())["predictions"]
