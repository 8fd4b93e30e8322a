"""A few of the detection benchmark's cases on the real CHGNet, and the API's promises to it."""

import importlib
import json
import runpy
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest

from pytest_cleavage import compare, evaluate

torch = pytest.importorskip("torch")
pytest.importorskip("chgnet")

from detection import faults, subjects  # noqa: E402


def failed(subject, **options):
    verdict = compare(evaluate(subject.calculator, **options), "chgnet")
    return {finding.what: finding.subject for finding in verdict.failures}


def test_a_better_model_passes_until_an_element_is_wiped():
    subject = subjects.improved("0.3.0")
    assert failed(subject) == {}
    subject.embedding[[faults.row(subject, "Mo"), faults.row(subject, "Dy")]] = 0
    verdict = compare(evaluate(subject.calculator), "chgnet")
    assert verdict.changes["mape"] < 0
    assert sorted(verdict.blame.elements) == ["Dy", "Mo"]


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("Reference energies lost", "bulk_energy"),
        ("NaN embedding for Pu", "elements"),
        ("Forces NaN", "forces"),
        ("Wrong images in cells of over 12 atoms", "energy_drift"),
    ],
)
def test_a_fault_is_caught_even_on_a_sample(fault, check):
    subject = subjects.load("0.3.0")
    with ExitStack() as stack:
        damage = (faults.WEIGHTS | faults.CODE)[fault][1]
        damage(subject, lambda *what: stack.enter_context(mock.patch.object(*what)))
        assert check in failed(subject, sample=2)


@pytest.mark.parametrize(
    ("bug", "check"),
    [("MACE 1509", "invariance"), ("AIMNet2 30", "state"), ("MatGL 834", "gradient")],
)
def test_a_bug_that_shipped_is_caught_under_new_weights(bug, check, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(faults.__file__).parent)
    bugs = importlib.import_module("shipped_bugs").SEEN
    subject = subjects.improved("0.3.0")
    next(bugs[name][1] for name in bugs if bug in name)(subject, monkeypatch.setattr)
    assert list(failed(subject, data="core", sample=1)) == [check]


@pytest.mark.slow
def test_evaluate_gives_the_numbers_and_the_verdict_of_pytest(gate):
    run = gate("--cleavage-model=chgnet", "--cleavage-data=core", "--cleavage-against=7net-0").run
    result = evaluate(subjects.load("0.3.0").calculator, data="core")
    assert result.predictions == pytest.approx(run["predictions"], abs=0.002)
    found = [(f.what, f.status, f.subject) for f in compare(result, "7net-0").findings]
    assert found == [(f["what"], f["status"], f["subject"]) for f in run["findings"]]


@pytest.mark.slow
def test_evaluate_gives_the_plain_loops_numbers(shared):
    expected = json.loads(shared("expected.json").read_text())
    for data in ("core", "wide"):
        found = evaluate(subjects.load("0.3.0").calculator, data=data).predictions
        wanted = expected[data]["chgnet"]["predictions"]
        assert {row: found[row] for row in wanted} == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize("checkpoint", ["0.3.0", "7net-0"])
def test_a_real_model_is_left_as_it_was_found(checkpoint):
    pytest.importorskip("sevenn")
    subject = subjects.load(checkpoint)
    subject.model.train()
    if checkpoint == "7net-0":
        subject.model.set_is_batch_data(True)

    def state():
        layers = subject.model.modules()
        flags = [{k: v for k, v in vars(m).items() if isinstance(v, bool)} for m in layers]
        return flags, set(vars(subject.calculator)), torch.get_rng_state().tolist()

    before = state()
    result = evaluate(subject.calculator, data="core", sample=1)
    assert state() == before
    assert not result.failures and result._run.measured.path == "fast"


@pytest.mark.slow
def test_the_training_loop_in_the_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = Path(__file__).parents[2] / "docs/examples/train.py"
    names = runpy.run_path(str(example))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("epoch ")]
    mapes = [float(line.split()[-1].rstrip("%")) for line in lines]
    assert len(set(mapes)) == 2 and names["model"].training
    best = json.loads(Path("best.json").read_text())["runs"][0]["metrics"]["mape"]
    assert best == pytest.approx(min(*mapes, names["start"].metrics["mape"]), abs=0.01)
    names["model"].load_state_dict(torch.load("best.pt"))
    assert evaluate(names["calculator"], data="core", sample=5).metrics["mape"] == best
