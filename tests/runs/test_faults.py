"""Models that raise, return NaN, hang, crash, run out of memory or leak state."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import samples

SLAB, FORMULA = "Al/1,1,0/0", "Al8"
BATCHED = """
import os
import toys
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.spec import SHORTCUTS

class Batched(Adapter):
    shortcuts = SHORTCUTS
    cpu_batch_edges = 10_000

    def forward(self, structures):
        if sum(map(len, structures)) > int(os.environ.get("FITS", 10**9)):
            raise RuntimeError(os.environ["WORDING"])
        return [self.plain(atoms) for atoms in structures]

def make():
    return Batched(toys.Toy())
"""


@pytest.fixture
def batched(toy, gate, pytester):
    pytester.makepyfile(batched=BATCHED)
    model = "--cleavage-model=batched:make", "--cleavage-against=toys:make"
    return lambda *arguments, **environment: gate(*model, *arguments, **environment)


@pytest.mark.parametrize(
    ("fault", "why", "workers"),
    [
        ("raise", "RuntimeError: no good", "0"),
        ("nan", "the energy is NaN", "2"),
        ("inf", "the energy is inf", "0"),
        ("1e300", "the value is", "0"),
        ("hang", "no answer in 3 s", "0"),
        ("exit", "died (exit status 7)", "2"),
        ("segfault", "died (signal 11", "0"),
    ],
)
def test_one_bad_slab_in_a_batch_fails_the_gate_and_no_other(batched, junit, fault, why, workers):
    arguments = "--cleavage-timeout=3", "--junitxml=junit.xml", "-n", workers
    done = batched(*arguments, TOY_ON=FORMULA, TOY_FAULT=fault)
    assert done.status == 1
    assert (done.run["path"], list(done.run["failures"])) == ("fast", [SLAB])
    assert len(done.run["predictions"]) == 101
    assert why in done.run["failures"][SLAB]
    assert SLAB in junit()["gate[batched.make-core]"]
    json.loads(Path("results.json").read_text(), parse_constant=pytest.fail)


def test_failing_on_the_worst_slabs_does_not_improve_the_verdict(toy):
    before = json.loads(toy.baseline.read_text())["predictions"]
    slabs = {samples.slab_id(slab): slab for slab, _ in samples.pairs()}
    worst = sorted(slabs, key=lambda n: before[n] / slabs[n].info["ref_cleavage_energy"])[-10:]
    done = toy(
        TOY_ON=",".join(slabs[name].get_chemical_formula() for name in worst), TOY_FAULT="raise"
    )
    assert not done.run["passed"]
    assert set(worst) <= set(done.run["failures"])


def test_a_failed_bulk_fails_its_slabs(toy):
    done = toy(TOY_ON="Cu", TOY_FAULT="raise")
    assert set(done.run["failures"]) == {"Cu/1,0,0/0", "Cu/1,1,0/0", "Cu/1,1,1/0"}
    assert done.run["failures"]["Cu/1,0,0/0"].startswith("its bulk: ")


@pytest.mark.parametrize(
    "wording",
    [
        "CUDA out of memory. Tried to allocate 2 GiB",
        "Failed to allocate 9 bytes on device 'cuda:0'",
    ],
)
def test_a_batch_that_does_not_fit_is_split(batched, wording):
    done = batched(FITS=45, WORDING=wording)
    assert done.status == 0, done
    assert done.run["path"] == "fast"


def test_a_structure_that_does_not_fit_is_recorded(batched):
    done = batched(TOY_ON=FORMULA, TOY_FAULT="memory")
    assert (len(done.run["predictions"]), list(done.run["failures"])) == (101, [SLAB])
    assert set(done.run["failures"].values()) == {"RuntimeError: CUDA out of memory"}
    assert done.status == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise KeyError('weights')", "KeyError: 'weights'"),
        ("import os; os._exit(3)", "died (exit status 3)"),
        ("return 5", "returned int, which is not an ASE calculator"),
    ],
)
def test_a_model_that_does_not_load_gives_one_failure(gate, pytester, junit, body, message):
    pytester.makepyfile(broken=f"def make():\n    {body}")
    done = gate("--cleavage-model=broken.py:make", "--junitxml=junit.xml")
    assert done.status == 1
    (failure,) = filter(None, junit().values())
    assert message in failure


@pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
def test_global_state_does_not_leak_between_models(toy, gate, pytester):
    pytester.makepyfile(
        leaky="""
        import torch, toys

        def double():
            torch.set_default_dtype(torch.float64)
            return toys.Toy()

        def raising():
            torch.set_default_dtype(torch.float64)
            raise RuntimeError

        def single():
            return toys.Toy(1 if torch.get_default_dtype() == torch.float32 else 2)

        again = single
        """
    )
    models = "--cleavage-model=leaky:single,leaky:double,leaky:raising,leaky:again"
    done = gate(models, "--cleavage-against=toys:make", "--cleavage-sample=1")
    assert [run["passed"] for run in done.runs] == [True, True, False, True]


def test_models_run_in_interpreters_whose_packages_clash(gate, pytester):
    for name, scale in (("one", 1), ("two", 2)):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", name], check=True)
        (site,) = Path(name).glob("lib/*/site-packages")
        (site / "numpy-and-ase.pth").write_text(str(Path(np.__file__).parent.parent))
        (site / "pinned.py").write_text(f"SCALE = {scale}")
    pytester.makepyfile(uses="import pinned, toys\na = b = lambda: toys.Toy(pinned.SCALE)")
    pythons = "--cleavage-python=uses:a=one/bin/python", "--cleavage-python=two"
    a, b = gate("--cleavage-model=uses:a,uses:b", *pythons, "--cleavage-sample=1").runs
    assert len(a["predictions"]) > 1
    assert b["predictions"] == pytest.approx({k: 2 * v for k, v in a["predictions"].items()})


def test_workers_that_load_different_weights_fail_the_gate(toy, pytester):
    pytester.makepyfile(
        changing="""
        import os, toys
        from pytest_cleavage.models.adapter import Adapter

        class Changing(Adapter):
            def identity(self):
                return {"weights": os.environ["PYTEST_XDIST_WORKER"]}

        def make():
            return Changing(toys.Toy())
        """
    )
    done = toy("--cleavage-model=changing:make", "--cleavage-against=toys:make", "-n2")
    assert [run["passed"] for run in done.runs] == [True, False]
    assert "The workers loaded different models: weights" in done.text


def test_the_first_load_goes_alone_so_that_no_worker_reads_half_a_download(toy, gate, pytester):
    pytester.makepyfile(
        downloads="""
        import pathlib, time, toys

        def make():
            weights = pathlib.Path("weights")
            if not weights.exists():
                weights.write_text("")
                time.sleep(2)
                weights.write_text("1.0")
            return toys.Toy(float(weights.read_text()))
        """
    )
    done = gate("--cleavage-model=downloads:make", "--cleavage-against=toys:make", "-n4")
    assert done.status == 0, done


def test_a_model_that_always_crashes_is_given_up(toy, pytester):
    pytester.makeconftest("from pytest_cleavage.engine import batching\nbatching.MOST_STOPS = 2")
    done = toy(TOY_ON="*", TOY_FAULT="exit", TOY_LOADS="loads")
    assert (done.status, len(done.run["failures"])) == (1, 102)
    assert len(Path("loads").read_text().splitlines()) == 2


def test_control_characters_in_a_models_error_are_spelled_out(gate, pytester):
    pytester.makepyfile(
        loud="""
        import toys

        class Loud(toys.Toy):
            def calculate(self, atoms, *_):
                if len(atoms) == 8:
                    raise ValueError("a" + chr(0) + "b" + chr(27) + "[2J")
                super().calculate(atoms)
        """
    )
    reports = [f"--cleavage-{kind}=report.{kind}" for kind in ("html", "markdown", "csv")]
    done = gate("--cleavage-model=loud:Loud", "--cleavage-data=core", *reports)
    texts = [done.text, *(path.read_text() for path in pytester.path.glob("report.*"))]
    assert len(texts) == 4 and not any(chr(0) in text or "\x1b[2J" in text for text in texts)
    assert all(r"a\x00b\x1b[2J" in text for text in texts)
