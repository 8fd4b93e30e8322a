"""The manual's task pages are run as they are written, and its options are the parser's."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from pytest_cleavage import cli
from pytest_cleavage.plugin.options import OPTIONS

ROOT = Path(__file__).parents[2]
#: What the fine-tuning page takes the reader to have: real weights, a little changed, and frames.
CHECKPOINTS = """
import pathlib, torch
from chgnet.model import CHGNet
model = CHGNet.load(use_device="cpu")
pathlib.Path("epochs").mkdir()
for name in ("tuned", "epochs/epoch1", "epochs/epoch2"):
    model.mlp.layers[-1].weight.data *= 1.01
    torch.save({"model": model.as_dict()}, f"{name}.pth.tar")
"""


def blocks(page, language):
    text = (ROOT / f"docs/{page}.md").read_text()
    return map(textwrap.dedent, re.findall(rf"```{language}\n(.*?) *```", text, re.S))


def write_files(page, language):
    """A block that begins with a file's name is that file."""
    for block in blocks(page, language):
        Path(block.split()[1]).write_text(block)


def follow(page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_XDIST")}
    script = "".join(blocks(page, "sh"))
    done = subprocess.run(
        ["bash", "-exc", script], env=environment | {"PATH": path}, capture_output=True, text=True
    )
    assert script and done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_gate_a_repository_and_read_its_results(pytester):
    write_files("ci", "python")
    write_files("ci", "toml")
    assert follow("ci").count("Gate passed") == 2
    follow("failures")
    assert all(Path(name).exists() for name in ("report.html", "worst.extxyz", "train.extxyz"))


@pytest.mark.slow
def test_your_own_chemistry(pytester):
    write_files("ci", "python")
    assert "Gate passed" in follow("own-chemistry")


@pytest.mark.slow
def test_fine_tune(pytester):
    subprocess.run([sys.executable, "-c", CHECKPOINTS], check=True)
    Path("train.extxyz").write_bytes((ROOT / "benchmarks/detection/data/slabs.extxyz").read_bytes())
    assert "Gate passed" in follow("fine-tune") and Path("more-labelled.extxyz").exists()


@pytest.mark.slow
def test_compare_models(pytester):
    assert "this is a ranking" in follow("compare") and Path("both.html").exists()


def test_the_table_of_options_is_the_parsers():
    rows = re.findall(r"^\| (`--cleavage.*?) \| ", (ROOT / "docs/options.md").read_text(), re.M)
    listed = {
        flag.replace("\\", ""): ("*" in row, "†" not in row)
        for row in rows
        for flag in re.findall(r"`(.*?)`", row)
    }
    assert listed == {
        f"--cleavage-{name}".rstrip("-") + (f"={option.metavar}" if option.metavar else ""): (
            option.kind == "linelist",
            option.has_ini,
        )
        for name, option in OPTIONS.items()
    }


def test_every_command_is_listed(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--help"])
    commands = re.findall(r"^    (\S+)", capsys.readouterr().out, re.M)
    section = (ROOT / "docs/options.md").read_text().partition("## Commands")[2]
    assert len(commands) > 10 and [name for name in commands if f"`{name}`" not in section] == []
