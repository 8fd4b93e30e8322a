"""Real uv builds, from a folder of wheels made here, so that no index is needed."""

import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.catalogue.environments import built_python, isolated_python
from pytest_cleavage.models.spec import Family, ModelSpec

SPEC = ModelSpec("toy", "toy", family="toy")
TOY = Family("toy:Toy", "toy", [], ["toy==1"], python=">=3.11")


@pytest.fixture
def families(tmp_path, monkeypatch):
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    for name, version in [("toy", 1), ("toy", 2), ("extension", 1)]:
        with zipfile.ZipFile(wheels / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            about = f"{name}-{version}.dist-info"
            wheel.writestr(f"{name}.py", f"print({version})")
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{about}/METADATA", metadata)
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", "")
    monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path / "cache with spaces"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("UV_FIND_LINKS", str(wheels))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setitem(registry.families(), "toy", TOY)
    return registry.families()


def imported(python, module="toy"):
    return subprocess.run([python, "-c", f"import {module}"], capture_output=True, text=True).stdout


def test_many_askers_get_one_build(families, capsys):
    with ThreadPoolExecutor(4) as pool:
        (python,) = set(pool.map(isolated_python, [SPEC, replace(SPEC, name="other")] * 2))
    assert capsys.readouterr().err.count("Building") == 1
    assert imported(python) == "1\n"
    assert imported(sys.executable) == ""


def test_other_pins_get_another_environment(families):
    first = isolated_python(SPEC)
    families["toy"] = replace(TOY, requirements=["toy==2"], extensions=["extension"])
    second = isolated_python(SPEC)
    assert [imported(first), imported(second, "toy, extension")] == ["1\n", "2\n1\n"]


@pytest.mark.parametrize("lost", ["complete", "bin/python"])
def test_an_interrupted_or_broken_build_is_made_again(families, lost):
    folder = Path(isolated_python(SPEC)).parents[1]
    next(folder.rglob("toy.py")).unlink()
    (folder / lost).unlink()
    assert built_python("toy") is None
    assert imported(isolated_python(SPEC)) == "1\n"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"requirements": ["toy==3"]}, "toy==3"),
        ({"extensions": ["absent"]}, "absent"),
        ({"python": "3.99"}, "3.99"),
    ],
)
def test_a_failed_build_says_why_and_leaves_nothing(families, tmp_path, change, named):
    families["toy"] = replace(TOY, **change)
    with pytest.raises(CleavageError, match=f"(?s)toy environment could not be built.*{named}"):
        isolated_python(SPEC)
    assert not list(tmp_path.glob("cache*/environments/*"))


def test_the_pins_of_the_repository_under_test_do_not_apply(families, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", str(tmp_path / ".cache"))
    (tmp_path / "pyproject.toml").write_text('[tool.uv]\noverride-dependencies = ["toy==2"]\n')
    assert imported(isolated_python(SPEC)) == "1\n"


def test_a_run_stops_with_one_message_if_the_build_fails(families, gate):
    outcome = gate(
        "--cleavage-model=mace-omat", "--cleavage-data=core", "--cleavage-isolate", "-n2"
    )
    assert outcome.status == pytest.ExitCode.USAGE_ERROR
    assert outcome.text.count("mace environment could not be built") == 1
    assert "Traceback" not in outcome.text


def test_nothing_is_installed_without_the_option(families, gate, tmp_path):
    outcome = gate("--cleavage-model=orb-v2", "--cleavage-data=core", "--cleavage-sample=1")
    assert outcome.status != 0
    assert "pip install orb-models==" in outcome.text
    assert not list(tmp_path.glob("cache*/environments/*"))


def test_the_list_of_models_knows_what_was_built(families, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = '[tool.cleavage.models.mine]\nfamily = "toy"\ncheckpoint = "any"\n'
    (tmp_path / "pyproject.toml").write_text(table)
    assert "pip install toy==1" in command("models", "mine").text
    python = isolated_python(SPEC)
    assert "runs here    with --cleavage-isolate" in command("models", "mine").text
    assert "runs here    yes" in command("models", "mine", "--python", python).text
