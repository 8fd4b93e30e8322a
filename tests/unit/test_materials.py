"""Whether one material broke, and what chance explains, on made-up values."""

import numpy as np
import pytest
from samples import table_of

from pytest_cleavage.data.dataset import Source
from pytest_cleavage.engine.audit import Audit, Audited
from pytest_cleavage.gate.baseline import Baseline
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.gate.rules import Rules
from pytest_cleavage.gate.run import Measured, Run
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.cleavage import materials

TRUTH = {
    f"m{i:02}/{plane}/0": 60.0 + 3 * i + 9 * p for i in range(40) for p, plane in enumerate("ab")
}
FIRST = ["m00/a/0", "m00/b/0"]


def values(scale, noise=0.0, seed=0, truth=TRUTH):
    factors = np.repeat(1 + noise * np.random.default_rng(seed).normal(size=len(truth) // 2), 2)
    return {row: scale * truth[row] * factor for row, factor in zip(truth, factors, strict=True)}


def judge(olds, new, truth=TRUTH, bulks=None, limits=None, **tolerances):
    table = table_of(truth)

    def run(predictions, bulk_energies):
        measured = Measured(predictions, provenance=Provenance(), bulk_energies=bulk_energies)
        return Run("cleavage", "m", "m", Source("x"), table, measured=measured)

    flat = dict.fromkeys(table["group"].tolist(), -4.0)
    baseline = Baseline.of([run(old, flat) for old in (olds if isinstance(olds, list) else [olds])])
    gate = Gate(Rules({"cleavage": tolerances}, {"cleavage": limits or {}}), None)
    verdict = gate.judge(run(new, flat | (bulks or {})), against=("old", baseline))
    return {finding.what: finding.subject for finding in verdict.failures}


def scaled(predictions, rows, factor):
    return predictions | {row: predictions[row] * factor for row in rows}


@pytest.mark.parametrize(("factor", "broke"), [(1.1, False), (0.7, True), (1.25, True), (-1, True)])
def test_a_material_far_from_the_others_fails_a_model_that_is_better(factor, broke):
    new = scaled(values(0.6, 0.01), FIRST, factor * 1.08 if factor > 1.2 else factor)
    assert judge(values(0.5), new) == ({"material": "m00"} if broke else {})


def test_a_material_that_was_mended_passes():
    assert judge(values(0.5), values(0.5, 0.01) | {row: TRUTH[row] for row in FIRST}) == {}


def test_the_bound_grows_when_everything_moved():
    old = values(0.8)
    assert judge(old, scaled(values(0.85, 0.01), FIRST, 0.7)) == {"material": "m00"}
    assert judge(old, scaled(values(0.85, 0.08), FIRST, 0.7)) == {}
    assert judge(old, scaled(values(0.85, 0.08), FIRST, 0.7), material=20) == {"material": "m00"}
    assert judge(old, scaled(values(0.85, 0.08), FIRST, -0.1)) == {"material": "m00"}


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_broken_material_is_caught_in_the_smallest_sets(count):
    truth = dict(list(TRUTH.items())[: 2 * count])
    new = scaled(values(0.9, 0.01, truth=truth), FIRST, 0.1)
    assert judge(values(0.9, truth=truth), new, truth)["material"] == "m00"


def test_a_material_on_which_the_seeds_disagree_gets_their_spread():
    seeds = [scaled(values(0.8, 0.01, seed), FIRST, f) for seed, f in enumerate([0.9, 1, 1.1])]
    new = scaled(values(0.81, 0.01, 9), FIRST, 0.75)
    assert judge(seeds[1], new) == {"material": "m00"}
    assert judge(seeds, new) == {}
    assert judge(seeds, scaled(new, ["m01/a/0", "m01/b/0"], 0.75)) == {"material": "m01"}


def test_a_metric_must_be_worse_by_more_than_chance_unless_the_user_set_its_tolerance():
    old, new = values(0.8, 0.05, 1), values(0.795, 0.05, 2)
    truth = np.array(list(TRUTH.values()))
    mape = [100 * abs(np.array(list(each.values())) / truth - 1).mean() for each in (old, new)]
    assert 0.25 < mape[1] - mape[0] < 2
    assert judge(old, new) == {}
    assert judge(old, new, mape=0.25) == {"mape": None}
    assert judge(old, values(0.795, 0.05, 1)).keys() == {"mape", "mae"}


def test_bulk_energies():
    same = values(0.8)
    assert judge(same, same, bulks={"m03": -4.25}) == {}
    assert judge(same, same, bulks={"m03": -4.35}) == {"bulk_energy": "m03"}
    assert judge(same, same, bulks={"m03": -4.35}, bulk_energy=1) == {}
    assert "bulk_energy" in judge(same, same, bulks={f"m{i:02}": -3.4 for i in range(40)})


def test_finding_the_right_plane_is_no_loss_and_losing_it_is():
    truth = {"m/a/0": 100.0, "m/a/1": 100.1, "m/b/0": 100.2}
    right, plane, neither = (truth | {row: 99.9} for row in truth)
    loose = {"termination_match": 100, "miller_match": 0}
    assert judge(neither, plane, truth, **loose) == {}
    assert judge(plane, right, truth, **loose) == {}
    assert judge(plane, neither, truth, **loose) == {"miller_match": None}
    assert judge(plane, plane, truth, limits={"miller_match": 100}) == {}
    assert judge(neither, neither, truth, limits={"miller_match": 100}) == {"miller_match": None}


@pytest.mark.parametrize(
    ("symbol", "energy", "force", "if_tuned", "if_anew"),
    [
        ("Dy", -6.0, 0.5, ["bulk_energy"], ["bulk_energy"]),
        ("Dy", -8.0, 1.5, ["force_change"], []),
        ("Dy", -8.0, 0.0, ["force_change"], ["force_change"]),
        ("Yb", -6.0, 0.5, ["bulk_energy"], []),
        ("Xe", -7.5, 0.5, [], []),
    ],
)
def test_an_element_with_no_reference(symbol, energy, force, if_tuned, if_anew):
    def audit(energy, force):
        return Audit({symbol: Audited(None, [symbol], energy, [[force, 0, 0], [-force, 0, 0]])})

    table, audits = table_of(TRUTH), [audit(energy, force), audit(-8.0, 0.5)]
    for noise, expected in ((0.01, if_tuned), (0.1, if_anew)):
        new, old = table.values(values(0.8, noise)), table.values(values(0.8))
        change = Change(table, new, np.array([old]), {}, [{"m00": -4.0}] * 2, audits)
        failed = [each for each in materials.regressions(change) if each.status == "failed"]
        assert [(each.what, each.subject) for each in failed] == [(w, symbol) for w in expected]
