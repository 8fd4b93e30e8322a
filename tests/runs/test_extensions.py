"""Another package adds a suite and a family by entry point. The docs show the same package."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv

EXAMPLE = Path(__file__).parents[2] / "docs/examples/extension"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    source = shutil.copytree(EXAMPLE, folder / "source")
    options = ["--offline", "--no-build-isolation", "--no-deps", "--python", sys.executable]
    install = [uv.find_uv_bin(), "pip", "install", *options, "--target", folder / "site", source]
    subprocess.run(install, check=True)
    return folder / "site"


def test_an_installed_suite_is_gated_and_reported(gate, site):
    run = "--cleavage-model=toys:make", "--cleavage-suite=vacancy"
    assert "Unknown suite 'vacancy'" in gate(*run).text
    assert gate(*run, "--cleavage-update", PYTHONPATH=site).status == 0
    assert Path("baselines/vacancy/fcc/toys.make.json").exists()
    assert gate(*run, "-n2", PYTHONPATH=site).status == 0
    reports = "--cleavage-html=a.html", "--cleavage-csv=a.csv", "--cleavage-markdown=a.md"
    worse = gate(*run, *reports, PYTHONPATH=site, TOY_SCALE=3)
    assert [problem.split(":")[0] for problem in worse.run["problems"]] == ["mae"]
    assert all("vacancy" in Path(f"a.{kind}").read_text() for kind in ("html", "csv", "md"))


def test_an_installed_family_gives_its_calculator_the_fast_path(gate, site, pytester):
    pytester.makepyprojecttoml('[tool.cleavage.models.mine]\nfamily = "emt"\ncheckpoint = "any"')
    models = "--cleavage-model=mine,ase.calculators.emt:EMT"
    done = gate(models, "--cleavage-data=core", "--cleavage-update", PYTHONPATH=site)
    assert done.status == 0, done
    assert [run["path"] for run in done.runs] == ["fast", "fast"]
    assert done.runs[0]["predictions"] == done.runs[1]["predictions"]
    assert all(each["forces"] for each in done.runs[0]["audit"]["structures"].values())


def test_a_suite_with_no_set_of_its_own_asks_for_files(gate, site, tmp_path):
    source = shutil.copytree(site, tmp_path / "site") / "my_extension/vacancy.py"
    source.write_text(source.read_text().replace('("fcc",)', "()"))
    run = "--cleavage-model=toys:make", "--cleavage-suite=vacancy"
    done = gate(*run, PYTHONPATH=tmp_path / "site")
    assert done.status != 0 and "The vacancy suite needs your files" in done.text
