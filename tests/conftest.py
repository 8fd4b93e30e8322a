import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pytest_cleavage.cli import main

TESTS = Path(__file__).parent
ROOT = TESTS.parent

# A gate run in this repository loads this file too, and needs none of the tests' packages.
if find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile(
        "quick", derandomize=True, max_examples=25, deadline=None, database=None
    )
    settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test touches the user's cache, and none is moved to a GPU that happens to be there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield


@pytest.fixture(scope="session", autouse=True)
def _keep_modules():
    """pytester unloads what a test imported, but compiled modules cannot be imported twice."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)
        yield


@pytest.fixture(scope="session")
def shared():
    """Others' data, which is read in place from a folder beside the checkout."""

    def find(name):
        path = ROOT.parent / "shared/data" / name
        if not path.exists():
            pytest.skip(f"../shared/data/{name} is not here; it cannot be shipped")
        return path

    return find


@pytest.fixture(scope="session")
def model_python():
    """The interpreter of a family that cannot share this environment. `tests/run` makes them."""

    def find(family):
        path = Path(os.environ.get(f"{family.upper()}_PYTHON", ROOT / ".venv-models/bin/python"))
        if not path.exists():
            pytest.skip(
                f"no environment for {family}: use tests/run, or set {family.upper()}_PYTHON"
            )
        return str(path)

    return find


@dataclass
class Outcome:
    status: int
    text: str
    runs: list

    @property
    def run(self):
        (only,) = self.runs
        return only

    def __repr__(self):
        return f"exit status {self.status}\n{self.text}"


@pytest.fixture
def gate(pytester, monkeypatch):
    """Run pytest in a process of its own, in a project that has only `toys.py`."""
    shutil.copy(TESTS / "toys.py", pytester.path)
    pytester.makefile(".toml", pyproject="[tool.pytest.ini_options]\n")
    for name in ("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_XDIST_TESTRUNUID"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments, results="results.json", **environment):
        path = pytester.path / (results or "none")
        path.unlink(missing_ok=True)
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, str(value))
            asked = [f"--cleavage-json={path}"] if results else []
            done = pytester.runpytest_subprocess("-p", "no:hypothesispytest", *asked, *arguments)
        runs = json.loads(path.read_text())["runs"] if path.exists() else []
        return Outcome(done.ret, f"{done.stdout}\n{done.stderr}", runs)

    return run


@pytest.fixture
def command(capsys):
    """Run `pytest-cleavage`."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, "".join(capsys.readouterr()), [])

    return run


@pytest.fixture(scope="session")
def _toy_baselines(tmp_path_factory, _own_cache):
    folder = tmp_path_factory.mktemp("toy")
    shutil.copy(TESTS / "toys.py", folder)
    arguments = ["-m", "pytest", "--cleavage-model=toys:make", "--cleavage-update"]
    arguments += ["--cleavage-data=core"]
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return folder / "baselines"


@pytest.fixture
def toy(gate, pytester, _toy_baselines):
    """`gate` for the toy model, in a project that has its baseline on `core`."""
    shutil.copytree(_toy_baselines, pytester.path / "baselines")
    run = functools.partial(gate, "--cleavage-model=toys:make")
    run.baseline = pytester.path / "baselines/cleavage/core/toys.make.json"
    return run


@pytest.fixture
def junit(pytester):
    """The tests in `junit.xml`: the text of each one's failure, or None."""

    def read():
        cases = ElementTree.parse(pytester.path / "junit.xml").iter("testcase")
        return {case.get("name"): case.findtext("failure") for case in cases}

    return read
