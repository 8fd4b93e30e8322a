"""Dealing out GPUs, as a stand-in for nvidia-smi lists them. No test here needs a real one."""

import os
from pathlib import Path

import joblib
import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.run import devices

LISTING = """GPU 0: NVIDIA H100 (UUID: GPU-aaaa-0)
GPU 1: NVIDIA H100 (UUID: GPU-bbbb-1)
GPU 2: NVIDIA A100 (UUID: GPU-cccc-2)
  MIG 1g.5gb      Device  0: (UUID: MIG-dddd-3)"""


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{LISTING}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.visible_gpus.cache_clear()
    yield
    devices.visible_gpus.cache_clear()


@pytest.fixture
def loads(toy, gpus, pytester):
    """Run, and give the (device, GPU, threads) with which each model process started."""
    # The toy needs no framework; this one only answers whether there is a GPU.
    pytester.makepyfile(torch="class cuda:\n    is_available = lambda: True")

    def run(*arguments, **environment):
        done = toy(*arguments, TOY_LOADS="loads", **environment)
        return done, sorted(tuple(line.split()) for line in Path("loads").read_text().splitlines())

    return run


@pytest.mark.parametrize(
    ("visible", "request_", "chosen"),
    [
        (None, "auto", ["0", "1", "2"]),
        (None, "cuda:0, cuda:2", ["0", "2"]),
        (None, "cpu", [""]),
        ("2,0", "cuda:1", ["0"]),
        ("GPU-bbbb,MIG-dddd-3", "cuda", ["GPU-bbbb", "MIG-dddd-3"]),
        ("1,-1,0", "auto", ["1"]),
        ("", "auto", [""]),
    ],
)
def test_choice(gpus, monkeypatch, visible, request_, chosen):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [device.visible for device in devices.choose(request_)] == chosen


@pytest.mark.parametrize("request_", ["cuda:3", "gpu", "cpu,cuda:0"])
def test_a_device_that_is_not_there_is_refused(gpus, request_):
    with pytest.raises(CleavageError, match=request_):
        devices.choose(request_)


def test_more_workers_than_gpus(loads):
    done, started = loads("-n3", CUDA_VISIBLE_DEVICES="GPU-cccc-2,1")
    assert done.status == 0
    assert [each[:2] for each in started] == [("cuda", "1"), *[("cuda", "GPU-cccc-2")] * 2]
    assert done.run["devices"] == ["NVIDIA A100", "NVIDIA H100"]


def test_n_auto_is_one_worker_a_gpu(loads):
    assert [each[1] for each in loads("-n", "auto")[1]] == ["0", "1", "2"]


def test_a_replaced_worker_keeps_its_gpu(loads, pytester):
    pytester.makepyfile(
        crash="""
        import os, time

        def pytest_runtest_call(item):
            if os.environ["PYTEST_XDIST_WORKER"] == "gw1":
                os._exit(1)
            while len(open("loads").readlines()) < 3:  # Leave work for the replacement.
                time.sleep(0.1)
        """
    )
    done, started = loads("-n2", "-p", "crash", "--cleavage-device=cuda:0,cuda:2")
    assert [each[1] for each in started] == ["0", "2", "2"]
    assert done.status == 1


def test_threads_are_divided(loads, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    each = str(max(joblib.cpu_count(only_physical_cores=True) // 2, 1))
    assert loads("-n2", "--cleavage-device=cpu")[1] == [("cpu", "-", each)] * 2


def test_asking_for_a_gpu_never_gives_a_quiet_cpu_run(toy, request, pytester):
    assert toy("--cleavage-device=cuda:0").status == pytest.ExitCode.USAGE_ERROR
    request.getfixturevalue("gpus")
    for framework in ("jax", "tensorflow", "torch"):
        pytester.makepyfile(
            **{
                framework: """
                default_backend = lambda: "cpu"
                class cuda:
                    is_available = lambda: False
                class config:
                    list_physical_devices = lambda kind: []
                """
            }
        )
    assert "A GPU was asked for" in toy("--cleavage-device=cuda:0").run["error"]
    assert toy().run["devices"] == ["cpu"]
