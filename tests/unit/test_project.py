"""The one rule for a project's root."""

import pytest

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError

MODEL = '[tool.cleavage.models.mine]\nfactory = "a:b"\n'


@pytest.mark.parametrize(
    ("files", "root"),
    [
        ({}, "repo/tests"),
        ({"repo/tox.ini": ""}, "repo"),
        ({"repo/setup.py": "", "repo/tests/pytest.ini": ""}, "repo"),
        ({"repo/pyproject.toml": "", "repo/tests/pyproject.toml": ""}, "repo/tests"),
        ({"repo/pyproject.toml": MODEL, "repo/tests/pyproject.toml": ""}, "repo"),
        ({"pyproject.toml": MODEL, "repo/.git": "", "repo/pytest.ini": ""}, "repo"),
    ],
)
def test_root(tmp_path, files, root):
    (tmp_path / "repo/tests").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert project.find_root(tmp_path / "repo/tests") == tmp_path / root


@pytest.mark.parametrize(
    "table",
    [
        "tool.cleavage.model",
        "tool.cleavage.Models",
        "tool.clevage.models",
        "tool.pytest-cleavage.models",
        "tool.pytest_cleavage.models",
        "tools.cleavage.models",
        "cleavage.models",
        "tool.cleavage",
    ],
)
def test_a_misspelt_table_is_an_error(tmp_path, table):
    (tmp_path / "pyproject.toml").write_text(f'[{table}.chgnet]\nfactory = "a:b"\n')
    with pytest.raises(CleavageError, match=r"\[tool.cleavage\]"):
        project.find_root(tmp_path)


def test_other_tools_are_left_alone(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.coverage.run]\n[tool.aerich.models]\n")
    assert project.read_settings(tmp_path) == {}
