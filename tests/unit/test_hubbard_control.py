"""The diagnosis on real models' stored predictions. TensorNet was trained with no U."""

import json
from pathlib import Path

import numpy as np
import pytest

from pytest_cleavage import suites
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.suites.adsorption import reader

ROOT = Path(__file__).parents[2]
CONTROL = "tensornet-matpes-pbe"
WITH_U = ("chgnet", "7net-0", "nequix-mp", "nequix-oam", "nequix-omat")
SUITES = ("adsorption", "approach", "adhesion")


@pytest.fixture(scope="module")
def stored(shared):
    """A suite's table, and a model's values on it."""

    def read(name, model):
        suite = suites.get(name)
        data = suite.named_data[0]
        zipped = name == "adsorption" and shared("oxygen-adsorption") / reader.REMOTE.filename
        table = suite.open(Source(str(zipped or data))).table
        kept = json.loads((ROOT / f"baselines/{name}/{data}/{model}.json").read_text())
        assert kept["digest"] == table.digest
        return table, table.values(kept["predictions"])

    return read


def diagnosis(name, table, values):
    (line,) = suites.get(name).diagnose(table, values)
    return line


@pytest.mark.parametrize("name", SUITES)
def test_the_control_is_not_blamed(stored, name):
    assert diagnosis(name, *stored(name, CONTROL)).startswith("does not show")


@pytest.mark.parametrize(
    ("name", "metric", "limit"),
    [
        ("adsorption", "excess_u", 0.5),
        ("approach", "unbound_u", 0),
        ("adhesion", "adhesion_fe", 0),
    ],
)
def test_the_limits_in_the_docs_fail_every_model_but_the_control(stored, name, metric, limit):
    suite = suites.get(name)
    badness = suite.metrics[metric].badness
    values = {model: suite.score(*stored(name, model))[metric] for model in (CONTROL, *WITH_U)}
    failed = tuple(model for model in values if badness(values[model]) > badness(limit))
    assert failed == (WITH_U[1:] if name == "approach" else WITH_U)  # CHGNet's curves all bind.


@pytest.mark.parametrize("model", WITH_U)
@pytest.mark.parametrize("name", SUITES)
def test_models_trained_with_u_are_blamed(stored, name, model):
    # CHGNet's barriers on the U metals are no higher than those on Pd.
    expected = "does not show" if (name, model) == ("approach", "chgnet") else "shows"
    assert diagnosis(name, *stored(name, model)).startswith(expected)


@pytest.mark.parametrize("size", [6, 10, 20, 40])
def test_few_of_the_elements_seldom_blame_the_control(stored, size):
    table, values = stored("adsorption", CONTROL)
    random = np.random.default_rng(1)
    subsets = (random.permutation(len(table)) < size for _ in range(200))
    lines = [diagnosis("adsorption", table.take(rows), values[rows]) for rows in subsets]
    assert sum(line.startswith("shows") for line in lines) <= 4


def test_a_fault_planted_in_the_control_is_found(stored):
    table, values = stored("adsorption", CONTROL)
    assert diagnosis("adsorption", table, values + 1.5 * table["u"]).startswith("shows")


@pytest.mark.parametrize("model", [CONTROL, *WITH_U])
def test_the_table_in_the_docs_is_of_these_predictions(stored, model):
    page = (ROOT / "benchmarks/README.md").read_text().split("## The models on the Hubbard")[1]
    page = page.split("\n## ")[0].replace("−", "-").replace("`", "")
    rows = {cells[0]: cells for line in page.splitlines() if (cells := line[2:-2].split(" | "))}
    scores = {}
    for name in SUITES:
        scores |= suites.get(name).score(*stored(name, model))
    names = [f"adhesion_{h[:2].lower()}" if "–" in h else h for h in rows["Model"][2:]]
    printed = [float(cell) for cell in rows[model][2:]]
    assert printed == pytest.approx([scores[name] for name in names], abs=0.0051)
