"""Each adapter against its real package, with a small random model saved as a checkpoint.

The name keeps this file out of a plain run: it builds environments of several GB each.
"""

import functools
import http.server
import json
import os
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from uv import find_uv_bin

from pytest_cleavage import check_calculator
from pytest_cleavage.conformance import check
from pytest_cleavage.core import files
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.catalogue.environments import isolated_python
from pytest_cleavage.models.spec import ModelSpec

HERE = Path(__file__).parent
MODELS = registry.known_models(HERE)
# One model for each kind of checkpoint, and the suffix that its file has.
CASES = {
    "mace-omat": ".model",
    "mace-mh-1": ".model",
    "7net-mf-ompa": ".pth",
    "nequix-omat": ".nqx",
    "orb-v3-omat": ".ckpt",
    "orb-v2": ".ckpt",
    "mattersim-v1": ".pth",
    "uma-m-1p1-omat24": ".pt",
    "grace-2l-omat": "",
    "alphanet-oma": ".ckpt",
    "esen-30m-omat24": ".pt",
    "esen-30m-mp": ".pt",
    "eqv2-153m-omat24": ".pt",
    "eqv2-153m-oc20": ".pt",
    "tensornet-matpes-pbe": "",
    "tensornet-matpes-pbe-2025.2": "",
    "nequip-oam-l": ".ckpt",
    "allegro-oam-l": ".nequip.zip",
    "pet-omat-s": ".ckpt",
    "pet-omat-l": ".pt",
    "dpa4-air-omat24": ".pt",
    "dpa4-mini-omat24": ".pth",
}
ONE_EACH = list({MODELS[name].family: name for name in reversed(CASES)}.values())
SKIP_THEIR_BACKWARD_PASS = {"mace", "sevennet", "matgl", "mattersim", "nequip", "fairchem2", "orb"}
SMALL = "--cleavage-data=core", "--cleavage-sample=2"


@pytest.fixture(scope="module")
def python_for():
    """FAMILY_PYTHON names an environment of your own. The others last as long as this run."""
    yield (
        lambda family: (
            os.environ.get(f"{family.upper()}_PYTHON")
            or isolated_python(ModelSpec(family, family, family))
        )
    )
    shutil.rmtree(files.cache_dir("environments"), ignore_errors=True)


@pytest.fixture(scope="module")
def saved(python_for, tmp_path_factory):
    """A model's interpreter, its random checkpoint, and the names that its makers know."""

    @functools.cache
    def save(name):
        family = MODELS[name].family
        python, path = python_for(family), tmp_path_factory.mktemp("weights") / (name + CASES[name])
        script = (
            f"import json, sys, random_{family} as m; m.save(*sys.argv[1:]); "
            "print(); print(json.dumps(list(getattr(m, 'names', list)())))"
        )
        printed = subprocess.check_output([python, "-B", "-c", script, name, path], cwd=HERE)
        return python, path, json.loads(printed.splitlines()[-1])

    return save


def table(name, **keys):
    lines = (f"{key} = {json.dumps(str(value))}" for key, value in keys.items() if value)
    return "\n".join([f"\n[tool.cleavage.models.{name}]", *lines, ""])


@pytest.mark.parametrize("name", CASES)
def test_conformance(saved, name):
    python, path, _ = saved(name)
    assert max(check(name, path, python).values()) < 0.005


@pytest.mark.parametrize("name", CASES)
def test_the_fast_path_gives_what_the_makers_calculator_does(saved, name, gate, pytester):
    """By name and from a factory, against the same calculator with no adapter."""
    python, path, _ = saved(name)
    spec = MODELS[name]
    factory = {"factory": f"{HERE}/random_{spec.family}.py:calculator", "head": spec.head}

    (pytester.path / "pyproject.toml").write_text(
        table("factory", checkpoint=path, **factory)
        + table("plain", checkpoint=path, **factory)
        + "shortcuts = []\n"
    )
    common = *SMALL, f"--cleavage-python={python}"
    by_name = gate(f"--cleavage-model={name}", f"--cleavage-checkpoint={path}", *common).run
    runs = {run["model"]: run for run in gate("--cleavage-model=factory,plain", *common).runs}
    expected = runs["plain"]["predictions"]
    assert runs["plain"]["path"] == "plain"
    # A random model may hardly tell surfaces apart, and then any answer would be close.
    spread = max(expected.values()) - min(expected.values())
    assert spread > 0.1
    for run in (by_name, runs["factory"]):
        assert (run["path"], run["failures"]) == ("fast", {}), run["why_plain"] or run["error"]
        assert run["predictions"] == pytest.approx(expected, abs=min(0.02, spread / 1000))
        assert run["provenance"]["weights"] == runs["plain"]["provenance"]["weights"]


@pytest.mark.parametrize("name", ONE_EACH)
def test_the_calculator_keeps_its_numbers_as_one_of_no_known_family(saved, name, gate, pytester):
    python, path, _ = saved(name)
    spec = MODELS[name]
    pytester.makepyfile(
        new=f"""
        import functools, sys

        sys.path.append("{HERE}")
        from random_{spec.family} import calculator as known

        @functools.wraps(known)
        def make(**options):
            calculator = known(**options)
            calculator.__class__ = type("New", (type(calculator),), {{}})
            return calculator
        """
    )
    keys = {"factory": "new:make", "checkpoint": path, "head": spec.head}
    (pytester.path / "pyproject.toml").write_text(
        table("new", **keys)
        + 'shortcuts = ["no-backward"]\n'
        + table("plain", **keys)
        + "shortcuts = []\n"
    )
    done = gate("--cleavage-model=new,plain", *SMALL, f"--cleavage-python={python}")
    new, plain = sorted(done.runs, key=lambda run: run["model"])
    assert plain["predictions"] and not new["failures"], done
    assert new["predictions"] == pytest.approx(plain["predictions"], abs=0.02)
    assert ("no-backward" in new["shortcuts"]) == (spec.family in SKIP_THEIR_BACKWARD_PASS)


@pytest.mark.parametrize("name", ONE_EACH)
def test_the_contract_runs_to_its_end(saved, name, tmp_path, monkeypatch):
    """Add -s to see what the makers' calculator breaks."""
    monkeypatch.chdir(tmp_path)
    python, path, _ = saved(name)
    print(verdict := check_calculator(name, checkpoint=path, python=python))
    assert len(verdict.findings) == 7 and "surviving" not in repr(verdict)


@pytest.mark.parametrize("name", ONE_EACH)
def test_the_makers_know_every_checkpoint_name(saved, name):
    ours = {spec.checkpoint for spec in MODELS.values() if spec.family == MODELS[name].family}
    if not saved(name)[2]:
        pytest.skip("its makers keep their list of models on a server")
    dropped = {MODELS["grace-2l-mp"].checkpoint}  # tensorpotential 0.5.1 was the last to list it.
    assert ours - dropped <= set(saved(name)[2])


@pytest.mark.parametrize("name", ["mace-mh-1", "uma-m-1p1-omat24", "7net-mf-ompa"])
def test_an_ambiguous_head_is_refused(saved, name, gate, pytester):
    python, path, _ = saved(name)
    mine = table("mine", family=MODELS[name].family, checkpoint=path, python=python)
    (pytester.path / "pyproject.toml").write_text(mine)
    run = gate("--cleavage-model=mine", *SMALL).run
    assert not run["predictions"]
    assert MODELS[name].head in run["error"]


@pytest.mark.parametrize("name", ["uma-m-1p1-omat24", "esen-30m-omat24"])
def test_gated_weights_give_one_message(python_for, name, gate, tmp_path):
    python = python_for(MODELS[name].family)
    options = f"--cleavage-model={name}", f"--cleavage-python={python}", "-n2", *SMALL
    outcome = gate(*options, HF_HUB_OFFLINE=1, HF_HOME=tmp_path, FAIRCHEM_CACHE_DIR=tmp_path)
    assert outcome.status != 0
    assert "HF_TOKEN" in outcome.text
    assert "Traceback" not in outcome.text


@pytest.mark.parametrize("name", ["grace-2l-omat", "alphanet-oma"])
def test_weights_at_an_address_are_downloaded_once(saved, name, gate, pytester, tmp_path):
    python, path, _ = saved(name)
    spec, served = MODELS[name], tmp_path / "weights"
    served.write_text("<html>Try again later.</html>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    caches = {"GRACE_CACHE": tmp_path / "grace", "TORCH_HOME": tmp_path / "torch"}
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/weights"
        options = "".join(f'options.{key} = "{value}"\n' for key, value in spec.options.items())
        mine = table("mine", family=spec.family, checkpoint=address, python=python)
        (pytester.path / "pyproject.toml").write_text(mine + options)
        assert "could not be loaded" in gate("--cleavage-model=mine", *SMALL, **caches).run["error"]
        if path.is_dir():
            with tarfile.open(served, "w:gz") as archive:
                archive.add(path, path.name)
        else:
            shutil.copy(path, served)
        first = gate("--cleavage-model=mine", *SMALL, **caches).run["predictions"]
        server.shutdown()
    assert first
    assert gate("--cleavage-model=mine", *SMALL, **caches).run["predictions"] == first


def test_alphanet_weights_that_do_not_fit_are_refused(saved, gate, tmp_path):
    python, _, _ = saved("alphanet-oma")
    empty = tmp_path / "empty.ckpt"
    subprocess.run([python, "-c", f"import torch; torch.save({{}}, {str(empty)!r})"], check=True)
    options = f"--cleavage-python={python}", f"--cleavage-checkpoint={empty}"
    assert "does not fit" in gate("--cleavage-model=alphanet-oma", *options, *SMALL).run["error"]


def test_any_torchsim_model_gets_batches_in_an_environment_of_its_own(python_for, gate, pytester):
    """MACE's own wrapper, against MACE's calculator. It needs mace-torch beside TorchSim."""
    python = python_for("torchsim")
    subprocess.run([find_uv_bin(), "pip", "install", "--python", python, "mace-torch"], check=True)
    save = "import random_mace; random_mace.save('mace-omat', " + repr(f"{pytester.path}/w") + ")"
    subprocess.run([python, "-B", "-c", save], cwd=HERE, check=True)
    pytester.makepyfile(
        wrapped="""
        from mace.calculators.mace_torchsim import MaceTorchSimModel

        def make(device):
            return MaceTorchSimModel("w", device=__import__("torch").device(device))
        """
    )
    (pytester.path / "pyproject.toml").write_text(
        table("wrapped", factory="wrapped:make", family="torchsim")
        + table("own", checkpoint=pytester.path / "w", family="mace")
    )
    assert max(check("wrapped", python=python).values()) < 0.005
    wrapped, own = gate("--cleavage-model=wrapped,own", f"--cleavage-python={python}", *SMALL).runs
    assert wrapped["shortcuts"] == own["shortcuts"]
    assert wrapped["predictions"] == pytest.approx(own["predictions"], abs=1e-3)


@pytest.mark.parametrize(
    "name", ["tensornet-matpes-pbe", "nequip-oam-l", "pet-omat-s", "dpa4-air-omat24"]
)
def test_a_bare_state_dict_is_named(python_for, name, gate, tmp_path):
    python, path = python_for(MODELS[name].family), tmp_path / f"bare{CASES[name] or '.pt'}"
    save = f"import torch; torch.save(torch.nn.Linear(2, 2).state_dict(), {str(path)!r})"
    subprocess.run([python, "-c", save], check=True)
    options = f"--cleavage-python={python}", f"--cleavage-checkpoint={path}"
    done = gate(f"--cleavage-model={name}", *options, *SMALL)
    assert "is a bare state_dict" in done.run["error"] and "Traceback" not in done.text


@pytest.mark.parametrize("given", ["", "checkpoint.best_test_loss.index"])
def test_gracemakers_checkpoints_are_named(saved, given, gate):
    python, path, _ = saved("grace-2l-omat")
    path = path.parent / "training/seed/1/checkpoints" / given
    options = f"--cleavage-python={python}", f"--cleavage-checkpoint={path}"
    done = gate("--cleavage-model=grace-2l-omat", *options, *SMALL)
    assert (
        "no architecture. Give gracemaker's" in done.run["error"] and "Traceback" not in done.text
    )


@pytest.mark.parametrize("name", ["mace-omat", "7net-0"])
def test_cuequivariance_gives_the_calculators_energies(python_for, saved, name, pytester):
    """On a CPU, where it has plain PyTorch in place of its kernels."""
    python = python_for(MODELS[name].family)
    subprocess.run(
        [find_uv_bin(), "pip", "install", "--python", python, "cuequivariance-torch"], check=True
    )
    weights = saved(name)[1] if name in CASES else MODELS[name].checkpoint
    module, _, kind = registry.families()[MODELS[name].family].adapter.partition(":")
    pytester.makepyfile(
        quick=f"""
        from {module} import {kind} as Kind
        from pytest_cleavage.models.spec import ModelSpec

        def make():
            if Kind.__name__.startswith("SevenNet"):  # It asks for a GPU.
                from sevenn.nn import cue_helper
                cue_helper.is_cue_available = lambda: True
            plain, quick = (
                Kind(Kind.load(ModelSpec("a", "a", checkpoint="{weights}", options=options), "cpu"))
                for options in ({{}}, {{"enable_cueq": True}})
            )
            assert any("cuequivariance" in type(each).__module__ for each in quick.module.modules())
            plain.forward_batch = quick.forward_batch
            return plain
        """
    )
    assert max(check("quick:make", python=python).values()) < 0.005


@pytest.mark.parametrize(
    ("name", "fetcher", "gives"),
    [
        ("pet-omat-s", "upet._models._resolve_and_download_checkpoint", "(0, 0, path)"),
        ("allegro-oam-l", "pytest_cleavage.models.families.nequip._fetch", "path"),
    ],
)
def test_weights_that_were_fetched_once_need_no_server(saved, name, fetcher, gives, tmp_path):
    python, path, _ = saved(name)
    spec = MODELS[name]
    module, _, kind = registry.families()[spec.family].adapter.partition(":")
    script = f"""if True:
        from unittest import mock
        from {module} import {kind} as Kind
        from pytest_cleavage.models.spec import ModelSpec

        path = {str(path)!r}
        with mock.patch({fetcher!r}, side_effect=[{gives}, ConnectionError]):
            for _ in range(2):
                assert Kind.understands(Kind.load({spec!r}, "cpu"))
        """
    environment = os.environ | {"TORCH_HOME": str(tmp_path), "PYTHONPATH": str(HERE.parents[1])}
    subprocess.run([python, "-c", script], env=environment, check=True)


def test_a_package_of_an_older_nequip_takes_the_fast_path(python_for, gate, tmp_path):
    if not (old := os.environ.get("OLD_NEQUIP_PYTHON")):
        pytest.skip("OLD_NEQUIP_PYTHON does not name an environment with nequip 0.15")
    path = tmp_path / "old.nequip.zip"
    script = "import sys, random_nequip; random_nequip.save('nequip', sys.argv[1])"
    subprocess.run([old, "-B", "-c", script, path], cwd=HERE, check=True)
    python = python_for("nequip")
    assert max(check("nequip-oam-l", path, python).values()) < 0.005
    options = f"--cleavage-python={python}", f"--cleavage-checkpoint={path}"
    assert "batch" in gate("--cleavage-model=nequip-oam-l", *options, *SMALL).run["shortcuts"]
