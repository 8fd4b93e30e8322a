"""The Markdown and CSV reports."""

import csv
import io
import json
import re
from dataclasses import replace

import pytest
import samples
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_cleavage.core.finding import failure, note
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.report import csv as csv_report
from pytest_cleavage.report import markdown
from pytest_cleavage.results.run import Measured, Run
from pytest_cleavage.results.verdict import Verdict

FENCED = re.compile(r"^(`{3,})text\n.*?^\1`*$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"(?<!`)(`+)(?!`)[^\n]*?(?<!`)\1(?!`)")


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


def named(name):
    """A failed run in which all that a user can name has this name."""
    table = replace(samples.table_of({"Al/1,-1,0/0": 50}), name=name, notes=[name])
    measured = Measured(predictions={"Al/1,-1,0/0": 40.0})
    run = Run("cleavage", name, "base", Source("core"), table, measured=measured)
    metrics = run.suite.score(*run.scored)
    return run, Verdict([failure("", name), note("", name)], [name], baseline=name, metrics=metrics)


def test_a_run_writes_both_and_the_command_writes_the_same(toy, command, pytester):
    run = toy("--cleavage-markdown=a.md", "--cleavage-csv=a.csv", TOY_SCALE=0.8).run
    text = (pytester.path / "a.md").read_text(encoding="utf-8")
    assert text.startswith("## ❌ pytest-cleavage: Gate failed\n\n### FAILED `toys.make`")
    assert all(line in text for line in [*run["problems"], *run["details"]])
    before, now = run["baseline_metrics"]["mape"], run["metrics"]["mape"]
    assert f"| MAPE (%) | {before:.2f} | {now:.2f} |" in text
    rows = read_csv(pytester.path / "a.csv")
    assert {row["id"]: float(row["prediction"]) for row in rows} == run["predictions"]
    assert {row["id"]: float(row["baseline"]) for row in rows} == run["baseline_predictions"]
    assert sum(float(row["ape"]) for row in rows) / len(rows) == pytest.approx(now, abs=1e-3)
    both = sum(row["lowest_in_reference"] == row["lowest_in_prediction"] == "True" for row in rows)
    assert 100 * both / 20 == run["metrics"]["termination_match"]
    labels = {"formula": "Al", "atoms": "5", "crystal_system": "cubic", "symmetric": "True"}
    assert rows[0].items() > labels.items()
    assert json.loads(rows[0]["miller"]) == [1, 0, 0]
    command("report", "--markdown", "b.md", "--csv", "b.csv")
    for kind in ("md", "csv"):
        assert len({(pytester.path / f"{name}.{kind}").read_bytes() for name in "ab"}) == 1


def test_the_csv_says_what_became_of_each_row(toy, pytester):
    pytester.makepyprojecttoml(
        '[tool.pytest.ini_options]\n[tool.cleavage.models.al]\nfactory = "toys:make"\n'
        'elements = ["Al"]\n'
    )
    options = ["--cleavage-csv=a.csv", "--cleavage-markdown=a.md"]
    more = ["--cleavage-model=al", "--cleavage-suite=cleavage,adhesion"]
    toy(*options, *more, TOY_ON="Al8", TOY_FAULT="raise")
    rows = {(row["model"], row["id"]): row for row in read_csv(pytester.path / "a.csv")}
    failed = rows["al", "Al/1,1,0/0"]
    assert (failed["status"], failed["prediction"], failed["ape"]) == ("failed", "", "")
    assert "no good" in failed["failure"]
    assert rows["al", "Al/1,1,1/0"]["status"] == "scored"
    assert rows["al", "WC/0,0,1/0"]["status"] == "lacking"
    point = next(row for row in rows.values() if row["suite"] == "adhesion")
    assert (point["unit"], point["metal"], point["miller"]) == ("J/m2", "Al", "")
    assert "| `al` | FAILED | 2 |" in (pytester.path / "a.md").read_text(encoding="utf-8")
    part = toy(*options, "--cleavage-part=1/2").run
    assert [row["id"] for row in read_csv(pytester.path / "a.csv")] == list(part["predictions"])
    assert "No verdict yet" in (pytester.path / "a.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((name, f"'{name}") for name in ("=1+1", "+a", "-a", "@a", " =a", "1e-4", "007", "3-5")),
        ("a;=1+1", "a;'=1+1"),
        *((name, name) for name in ("7net-0", "epoch=3", "100", 'a,"b"', "Å")),
    ],
)
def test_a_spreadsheet_takes_no_name_for_a_formula_or_a_date(name, cell):
    (row,) = csv.DictReader(io.StringIO(csv_report.render([named(name)]), newline=""))
    assert (row["model"], row["data"]) == (cell, cell)
    assert (row["miller"], row["error"]) == ("[1, -1, 0]", "-10.0")


@given(st.lists(st.sampled_from([*"`|\\\n\r <>*#$", "```", "@name", "</details>"])).map("".join))
@example("\n```\n")
def test_names_stay_code_in_markdown(marks):
    run, verdict = named(f"{marks}@name{marks}")
    text = markdown.render([(run, verdict), (replace(run, model=f"@name{marks}"), verdict)])
    prose = FENCED.sub("", text)
    assert "@name" in prose and "@name" not in SPAN.sub("", prose)
    ranking = [
        line for line in prose.split("Ranking")[1].split("###")[0].splitlines() if line[:2] == "| "
    ]
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in ranking] == [17] * 5


@pytest.mark.parametrize("name", ["short", "😀" * 10_000, "`" * 10_000, "x\n" * 10_000], ids=len)
def test_markdown_fits_a_comment_and_never_cuts_the_failure(name):
    run, failed = named(name)
    passed = replace(failed, findings=failed.findings[1:])
    last = (
        replace(run, model="the culprit"),
        replace(failed, findings=failed.findings + failed.findings[1:] * 49),
    )
    text = markdown.render([(run, passed)] * 300 + [last])
    assert len(text.encode()) < 65_536
    assert "Gate failed: 1 of 301 runs" in text and "### FAILED `the culprit`" in text
    assert "Shortened" in text
