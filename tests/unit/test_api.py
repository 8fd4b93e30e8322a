"""`evaluate` and `compare` on calculator objects, in this process."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import plain_loop
import pytest
import samples
import toys
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT

import pytest_cleavage
from pytest_cleavage import CleavageError, Result, compare, evaluate


@pytest.fixture(autouse=True)
def _empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def sound():
    return evaluate(toys.Toy(), data="core")


def test_the_numbers_are_the_plain_loops(sound):
    frames = [frame for pair in samples.pairs() for frame in pair]
    assert sound.predictions == pytest.approx(
        plain_loop.loop(frames, plain_loop.through(toys.Toy()))
    )
    frame = pd.DataFrame(sound.rows)
    assert dict(zip(frame["id"], frame["prediction"], strict=True)) == sound.predictions
    assert frame["ape"].mean() == pytest.approx(sound.metrics["mape"], abs=1e-3)
    assert sound.failures == {}


def test_a_result_prints_as_a_short_table_and_stays_text_in_a_notebook(monkeypatch):
    chosen = samples.pairs("Al")
    for slab, _ in chosen:
        slab.info["mpid"] = "<img>"
    monkeypatch.setenv("TOY_ON", "Al8")
    monkeypatch.setenv("TOY_FAULT", "raise")
    result = evaluate(toys.Toy(), data=samples.write_xyz(Path("<b>.xyz"), chosen))
    assert result.failures == {"<img>/1,1,0/0": "RuntimeError: no good"}
    for text in (str(result), result._repr_html_()):
        assert f"{result.metrics['mape']:.2f}" in text and "no good" in text
        assert len(text.splitlines()) < 20
    assert "<img>" not in result._repr_html_() and "<b>" not in result._repr_html_()


def test_compare_takes_a_result_a_path_or_a_name(sound, command):
    sound.save("sound.json")
    assert Result.load("sound.json").predictions == sound.predictions
    assert "NOT JUDGED Toy" in command("report", "sound.json").text
    assert command("accept", "sound.json").status == 0
    worse = evaluate(toys.Toy(0.5), data="core")
    for baseline in (sound, "sound.json", Path("baselines/cleavage/core/Toy.json"), "Toy"):
        assert compare(sound, baseline).passed
        verdict = compare(worse, baseline)
        assert not verdict.passed and not verdict
        (mape,) = (finding for finding in verdict.findings if finding.what == "mape")
        assert (mape.status, mape.old, mape.new) == (
            "failed",
            pytest.approx(sound.metrics["mape"], abs=1e-4),
            pytest.approx(worse.metrics["mape"], abs=1e-4),
        )
        assert str(verdict).startswith("FAILED") and mape.message in str(verdict)


def test_tolerances_and_limits(sound):
    assert compare(sound, sound, limits={"mape:Te": 999}, tolerances={"drift": 0}).passed
    assert [f.what for f in compare(sound, sound, limits={"mae": 1}).failures] == ["mae"]
    for rule in ({"force_mae": 1}, {"mape:halogen": 1}, {"element_mape": 1}):
        assert not compare(sound, sound, tolerances=rule).passed


def test_results_on_other_data_do_not_pass(sound):
    verdict = compare(evaluate(toys.Toy(), suite="adhesion"), sound)
    assert verdict.problems == [
        "the baseline is of cleavage on core, and this run of adhesion on frozen"
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: evaluate(toys.Toy), "The class Toy is not an ASE calculator"),
        (lambda _: evaluate(bulk("Al")), "Atoms is not an ASE calculator"),
        (lambda _: evaluate("chgnt"), "Did you mean chgnet"),
        (lambda _: evaluate(toys.Toy(), suite="hubbard"), "several suites"),
        (lambda _: evaluate(toys.Toy(), suite="approach", data="a.xyz"), "takes no"),
        (lambda _: evaluate(toys.Toy(), sample=0), "1 or more"),
        (lambda _: evaluate(toys.Toy(), device="cuda"), "already loaded"),
        (lambda _: evaluate(toys.Toy(), name="../up"), "must have only letters"),
        (lambda sound: compare(sound, "chgnt"), "Did you mean chgnet"),
        (lambda sound: compare(sound, "absent.json"), "there is no file"),
        (lambda sound: compare(sound, []), "A baseline is a name"),
        (lambda sound: compare(sound.metrics, sound), "takes what `evaluate` gave"),
        (lambda sound: compare(sound, sound, limits={"excess_u": 1}), "adsorption suite"),
    ],
)
def test_bad_arguments(sound, call, message):
    with pytest.raises(CleavageError, match=message):
        call(sound)


def test_a_calculator_keeps_its_last_answer():
    atoms = bulk("Al")
    atoms.calc = calculator = toys.Toy()
    atoms.get_potential_energy()
    before = dict(vars(calculator))
    evaluate(calculator, data="core", sample=1)
    after = dict(vars(calculator))
    assert after.pop("results") == before.pop("results") and after.keys() == before.keys()
    assert all(after[name] is value for name, value in before.items())


def test_so_does_one_that_shares_its_results_with_another():
    class Wrapper(toys.Toy):
        inner = EMT()

        def calculate(self, atoms, *_):
            super().calculate(atoms)
            self.inner.calculate(Atoms("Cu" * len(atoms), atoms.positions, cell=atoms.cell))
            self.results = self.inner.results

    atoms = bulk("Al", cubic=True)
    atoms.calc = Wrapper()
    before = atoms.get_potential_energy()
    evaluate(atoms.calc, data="core", sample=1)
    assert atoms.get_potential_energy() == before


def test_a_model_in_training_is_left_as_it_was():
    torch = pytest.importorskip("torch")

    class Learning(toys.Toy):
        def __init__(self):
            super().__init__()
            layers = torch.nn.Linear(1, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
            self.parts = {"network": torch.nn.Sequential(*layers)}

        def calculate(self, atoms=None, *_):
            torch.manual_seed(0)
            scale = self.parts["network"](torch.ones(2, 1)).square().mean() + 1
            scale.backward()
            self.scale = scale.item()
            super().calculate(atoms)

    torch.manual_seed(1)  # An earlier test may have left the seed that this calculator sets.
    calculator = Learning()
    network = calculator.parts["network"]
    network[0].eval()
    network[0].weight.grad = gradient = torch.ones(4, 1)
    state, generator = (
        {k: v.clone() for k, v in network.state_dict().items()},
        torch.get_rng_state(),
    )
    with torch.no_grad():
        result = evaluate(calculator, data="core", sample=1)
    assert not result.failures
    assert [layer.training for layer in network] == [False, True, True]
    assert all(torch.equal(value, state[name]) for name, value in network.state_dict().items())
    assert network[0].weight.grad is gradient and gradient.eq(1).all()
    assert network[0].bias.grad is None
    assert torch.equal(torch.get_rng_state(), generator)
    network.eval()
    assert evaluate(calculator, data="core", sample=1).predictions == result.predictions


def test_averaged_weights_are_taken_back():
    torch = pytest.importorskip("torch")
    from pytest_cleavage.models.weights.torch_state import weights_restored

    layer = torch.nn.Linear(2, 2)
    live = layer.weight.detach().clone()
    with pytest.raises(KeyboardInterrupt), weights_restored(layer):
        layer.weight.data.copy_(torch.zeros(2, 2))
        raise KeyboardInterrupt
    assert torch.equal(layer.weight, live)


def test_a_long_run_shows_its_progress(monkeypatch, capsys):
    evaluate(toys.Toy(), data="core", sample=1)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("pytest_cleavage.core.progress.SECONDS_BEFORE_BAR", 0)
    evaluate(toys.Toy(), data="core")
    assert "/102" in capsys.readouterr().err


@pytest.mark.parametrize("name", pytest_cleavage.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(pytest_cleavage, name).__name__ == name


def test_it_needs_no_pytest_and_no_cache(sound, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("PYTEST_CLEAVAGE_CACHE", "file/cache")
    monkeypatch.setenv("PYTHONPATH", str(Path(toys.__file__).parent), prepend=":")
    script = """if True:
        import sys
        sys.modules.update(pytest=None, _pytest=None)  # As if it were not installed.
        import pytest_cleavage
        assert "numpy" not in sys.modules
        import toys
        result = pytest_cleavage.evaluate(toys.Toy(), data="core")
        assert pytest_cleavage.compare(result, pytest_cleavage.evaluate("toys:make", data="core"))
        print(result.metrics["mape"], pytest_cleavage.__version__)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert printed == [str(sound.metrics["mape"]), pytest_cleavage.__version__]
