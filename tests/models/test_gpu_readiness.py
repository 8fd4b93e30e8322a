"""What can be shown of the GPU path with no GPU."""

import os
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import plain_loop
import pytest
import samples

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.models import loading
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.task import ENERGIES

BENCHMARKS, ROOT = Path(plain_loop.__file__).parent, Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(
    not (find_spec("chgnet") and find_spec("sevenn")), reason="needs chgnet and sevenn"
)


def on_fake_device(python, *arguments):
    command = [python, Path(__file__).with_name("on_fake_device.py"), *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("family", ["chgnet", "sevennet", "mace"])
@pytest.mark.slow
def test_no_tensor_is_left_on_the_cpu(family, model_python, tmp_path):
    python, weights = sys.executable, {"chgnet": "0.3.0", "sevennet": "7net-0"}.get(family)
    if family == "mace":
        python, weights = model_python("mace"), tmp_path / "random.model"
        subprocess.run([python, BENCHMARKS / "random_mace.py", "small", weights], check=True)
    done = on_fake_device(python, registry.families()[family].adapter.rpartition(".")[2], weights)
    assert done.stdout.endswith("2 [(4, 3), (1, 3)]\n"), done.stderr[-2000:]


def test_a_tensor_that_is_left_there_is_caught():
    done = on_fake_device(sys.executable, "chgnet:CHGNetAdapter", "0.3.0", "forgetful")
    assert "at least two devices" in done.stderr


def test_graphs_that_were_built_ahead_are_used_once_and_for_their_own_batch():
    dataset, spec = samples.open_set(), registry.known_models(ROOT)["chgnet"]
    first, second, third = (Batch.of(dataset.structures(row)) for row in (0, 10, 20))
    with closing(loading.load(spec, registry.families(), "cpu")) as backend:
        expected = [backend.run(ENERGIES, each, True).energies for each in (first, second, third)]
        built, build = [], backend.adapter.build_graphs
        backend.adapter.build_graphs = lambda batch: built.append(batch) or build(batch)
        pairs = (first, second), (second, first), (third, None)  # The last promise is not kept.
        found = [backend.run(ENERGIES, now, True, upcoming).energies for now, upcoming in pairs]
    assert found == expected
    assert built.count(second) == 1


@pytest.mark.slow
def test_the_gpu_check_runs_small_on_a_cpu(model_python):
    """MACE, whose path has every step. `gpu_check.py --small` takes the other two as well."""
    command = [
        BENCHMARKS / "gpu_check.py",
        "mace-omat",
        "--small",
        "--python",
        model_python("mace"),
    ]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "| out of memory | 2 times | ok |" in done.stdout and "1 of 1 models passed" in done.stdout
    )
