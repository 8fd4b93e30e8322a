"""Dealing out GPUs, as a stand-in for nvidia-smi lists them. No test here needs a real one."""

import os
from pathlib import Path
from types import SimpleNamespace

import joblib
import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.errors import classify
from pytest_cleavage.models.process import gpu
from pytest_cleavage.run import devices

LISTING = """GPU 0: NVIDIA H100 (UUID: GPU-aaaa-0)
GPU 1: NVIDIA H100 (UUID: GPU-bbbb-1)
GPU 2: NVIDIA A100 (UUID: GPU-cccc-2)"""
SLICES = """
  MIG 1g.5gb      Device  0: (UUID: MIG-dddd-3)
  MIG 1g.5gb      Device  1: (UUID: MIG-eeee-4)"""
TORCH = """
__version__ = "2.13.0+cu130"
class version:
    cuda = "13.0"
class cuda:
    is_available = lambda: True
    get_arch_list = lambda: ["sm_75", "sm_90a", "sm_100", "compute_120"]
    get_device_capability = lambda: {capability}
"""


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(
        f"#!/bin/sh\necho '{LISTING}'\"$SLICES\"\necho 'CUDA Version: 12.4'\n"
    )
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
    pytester.makepyfile(torch=TORCH.format(capability=(9, 0)))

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
        ("GPU-bbbb", "cuda", ["GPU-bbbb"]),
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


def test_a_card_that_is_cut_into_slices_gives_each_a_worker(gpus, monkeypatch):
    monkeypatch.setenv("SLICES", SLICES)
    found = devices.choose("auto")
    assert [device.visible for device in found] == ["0", "1", "MIG-dddd-3", "MIG-eeee-4"]
    assert found[2].model == "MIG 1g.5gb"


def test_workers_on_one_card_share_its_memory(gpus, monkeypatch):
    shares = []
    for place in range(4):
        monkeypatch.setenv(devices.SLOT, f"{place}/4")
        shares.append(devices.share("auto", distributed=True)[0].share)
    assert shares == [0.5, 1, 1, 0.5]


def test_frameworks_are_told_to_share_and_to_number_cards_as_nvidia_smi_does(loads, pytester):
    pytester.makepyfile(
        checked="""
        import os, toys

        def make():
            assert os.environ["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
            assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
            return toys.Toy()
        """
    )
    on_gpu, cpu_only = loads("--cleavage-model=checked:make", "--cleavage-rank")[0].runs
    assert (on_gpu["devices"], cpu_only["devices"]) == (["NVIDIA H100"], ["cpu"])


def test_a_gpu_that_torch_cannot_use_is_named_at_the_start_and_stops_a_long_run(
    toy, gpus, pytester
):
    pytester.makepyfile(
        torch="""
        __version__ = "2.13.0+cu130"
        class version:
            cuda = "13.0"
        class cuda:
            is_available = lambda: False
        """
    )
    cause = "torch 2.13.0 is built for CUDA 13.0, and the driver has only CUDA 12.4"
    short = toy()
    assert short.status == 0
    assert short.text.index(cause) < short.text.index("[100%]")
    assert "--torch-backend=auto torch==2.13.0" in short.text
    pytester.makeconftest(
        "from pytest_cleavage.run import loaded_model\nloaded_model.MOST_ROWS_ON_CPU_UNASKED = 100"
    )
    long = toy(TOY_LOG="calls")
    assert long.status == 1 and not Path("calls").exists()
    assert cause in long.run["error"] and "--cleavage-device=cpu" in long.run["error"]
    assert toy("--cleavage-device=cpu").status == 0


def test_a_dead_gpu_is_given_up_after_a_few_restarts(gate, pytester):
    pytester.makepyfile(
        dead="""
        import toys

        class Dead(toys.Toy):
            def calculate(self, *_):
                raise RuntimeError("CUDA error: an illegal memory access was encountered")

        def make():
            open("loads", "a").write("x")
            return Dead()
        """
    )
    done = gate("--cleavage-model=dead:make")
    assert done.status == 1 and len(Path("loads").read_text()) <= 6
    assert "the GPU had failed 5 times (RuntimeError: CUDA error: an illegal" in done.text


def test_weights_that_left_the_makers_cache_are_downloaded_by_one_worker(gate, pytester):
    pytester.makepyfile(
        fetching="""
        import pathlib, time, toys

        def make():
            weights = pathlib.Path("makers-cache")
            if not weights.exists():
                open("downloads", "a").write("x")
                time.sleep(1)
                weights.touch()
            return toys.Toy()
        """
    )
    for downloads in ("x", "xx"):
        gate("--cleavage-model=fetching:make", "--cleavage-data=core", "-n3")
        assert Path("downloads").read_text() == downloads
        Path("makers-cache").unlink()


def test_fetch_loads_a_model_so_that_its_weights_are_downloaded(gate, command, monkeypatch):
    monkeypatch.setenv("TOY_LOADS", "loads")
    assert command("fetch", "--model=toys:make").status == 0
    assert Path("loads").read_text().startswith("cpu")
    assert command("fetch", "--model=toys:absent").status == 2


@pytest.mark.parametrize("script", ["echo 'Failed to initialize NVML'; exit 18", None])
def test_a_named_gpu_is_used_though_nvidia_smi_is_broken_or_absent(loads, tmp_path, script):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755 if script else 0)
    done, started = loads(CUDA_VISIBLE_DEVICES="0")
    assert done.status == 0 and started[0][:2] == ("cuda", "0")


def test_the_error_of_a_broken_driver_is_quoted(loads, tmp_path, pytester):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Driver version mismatch'; exit 18\n")
    pytester.makepyfile(torch=TORCH.format(capability=None).replace("True", "False"))
    done, started = loads()
    assert started[0][0] == "cpu" and "nvidia-smi says: Driver version mismatch" in done.text


def test_a_card_too_old_for_the_build_is_found_before_the_model_loads(toy, gpus, pytester):
    pytester.makepyfile(torch=TORCH.format(capability=(7, 0)))
    done = toy("--cleavage-device=cuda", TOY_LOADS="loads")
    assert "--torch-backend=cu126 torch==2.13.0" in done.run["error"]
    assert not Path("loads").exists()


@pytest.mark.parametrize(("capability", "extra"), [("9.0", "cuda13"), ("7.0", "cuda12")])
def test_the_jax_plugin_fits_the_driver_and_the_card(gpus, tmp_path, capability, extra):
    said = f"CUDA UMD Version: 13.2\n{capability}"
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{said}'\n")
    assert f"jax[{extra}]" in gpu._jax(SimpleNamespace(default_backend=lambda: "cpu"))


def test_advice_on_downloads_is_only_for_a_download_that_failed(tmp_path):
    spec = registry.known_models(tmp_path)["mace-omat"]
    busy = RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")
    offline = OSError("<urlopen error [Errno -3] Temporary failure in name resolution>")
    of_card, of_network = (registry.explain_failed_load(spec, classify(e)) for e in (busy, offline))
    assert "exclusive-process mode" in of_card and "download" not in of_card
    assert "cannot be downloaded" in of_network


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_licence_a_download_and_the_gpus_are_shown(loads, pytester, workers):
    pytester.makepyprojecttoml(
        '[tool.pytest.ini_options]\n[tool.cleavage.models.far]\nfactory = "far:make"\n'
        'licence = "ASL"'
    )
    pytester.makepyfile(
        far="import toys\ndef make():\n print('Downloading 80 MB')\n return toys.Toy()"
    )
    done, _ = loads("--cleavage-model=far", "--cleavage-rank", workers)
    assert "far is not for commercial use (ASL)" in done.text
    assert "cleavage: far: Downloading 80 MB" in done.text
    assert "cleavage GPUs: cuda:0 (NVIDIA H100)" in done.text
