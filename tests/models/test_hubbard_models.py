"""The Hubbard-U suites on real models, and their shipped baselines."""

import json
import shutil
from pathlib import Path

import pytest
import samples

from pytest_cleavage import suites
from pytest_cleavage.core import files
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.process.child import ChildBackend, Placement
from pytest_cleavage.suites.adsorption import reader

BASELINES = Path(__file__).parents[2] / "baselines"


@pytest.mark.parametrize("model", ["chgnet", "7net-0"])
@pytest.mark.slow
def test_adsorption_matches_a_plain_ase_loop_and_the_shipped_baseline(gate, shared, model):
    shutil.copyfile(
        shared("oxygen-adsorption") / reader.REMOTE.filename,
        files.cache_dir("downloads") / reader.REMOTE.filename,
    )
    outcome = gate(f"--cleavage-model={model}", "--cleavage-suite=adsorption")
    assert outcome.status == 0, outcome
    expected = json.loads(shared("expected.json").read_text())["adsorption"][model]
    assert outcome.run["predictions"] == pytest.approx(expected["predictions"], abs=0.005)
    for name in expected["metrics"].keys() - {"excess_u"}:  # That file's has no trend taken out.
        assert outcome.run["metrics"][name] == pytest.approx(expected["metrics"][name], abs=0.005)
    assert "shows the Hubbard-U fault on V, Cr, Mn, Fe, Co, Ni, Mo, W" in outcome.text


def baseline(suite, model):
    data = suites.get(suite).named_data[0]
    return json.loads((BASELINES / suite / data / f"{model}.json").read_text())


@pytest.mark.parametrize(
    ("suite", "row"),
    [("approach", "O on Ni/04.05"), ("approach", "F on W/01.90"), ("adhesion", "Fe-FeO/2.38")],
)
def test_chgnets_own_calculator_gives_the_shipped_values(suite, row, chgnet):
    dataset = suites.get(suite).open(Source("frozen"))
    index = dataset.table.ids.index(row)
    energies = samples.energies(chgnet, dataset.structures(index))
    value = sum(e * weight for e, (_, weight) in zip(energies, dataset.terms(index), strict=True))
    assert value == pytest.approx(baseline(suite, "chgnet")["predictions"][row], abs=0.002)


@pytest.fixture(scope="module")
def chgnet():
    process = ChildBackend(registry.known_models(BASELINES.parent)["chgnet"], Placement())
    yield process
    process.close()
