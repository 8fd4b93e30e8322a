"""The metrics and each of the gate's rules, on numbers chosen to sit beside their thresholds."""

import numpy as np
import pytest
from samples import mean_baseline, table_of

from pytest_cleavage import suites
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.gate.update import update
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.results.run import Measured, Run
from pytest_cleavage.suites.cleavage.accuracy import Errors

SUITE = suites.get("cleavage")


def materials(count, low=100.0, high=110.0):
    return {f"m{i:03}/{p}/0": v for i in range(count) for p, v in (("a", low), ("b", high))}


@pytest.fixture
def problems(tmp_path):
    """The names of what fails when `new` is gated against `old`."""

    def judge(references, old, new, elements=None, weights=None, **bounds):
        table = table_of(references, elements)
        gate = Gate(Rules(**{kind: {"cleavage": b} for kind, b in bounds.items()}), tmp_path)
        before, after = (
            Run(
                "cleavage",
                "m",
                "m",
                Source("x"),
                table,
                measured=Measured(v, provenance=Provenance(weights)),
            )
            for v in (old, new)
        )
        assert update(Gate(Rules(), tmp_path), [before])[0][1].passed
        return [finding.what for finding in gate.judge(after).failures]

    return judge


def test_metrics_by_hand():
    table = table_of({"A/1/0": 10, "A/2/0": 20, "B/1/0": 40, "B/1/1": 50, "C/1/0": 80})
    assert SUITE.score(table, np.array([25.0, 22, 60, 50, 80])) == pytest.approx(
        {
            "mape": (150 + 10 + 50) / 5,
            "median_ape": 10,
            "mae": 37 / 5,
            "rmse": (629 / 5) ** 0.5,
            "r2": 1 - 629 / 3000,
            "bias": 37 / 5,
            "slope": (250 + 440 + 2400 + 2500 + 6400) / (100 + 400 + 1600 + 2500 + 6400),
            "scaled_mape": np.mean(abs(np.array([2.5, 1.1, 1.5, 1, 1]) * 11000 / 11990 - 1)) * 100,
            "outliers": 1,
            "termination_match": 0,
            "miller_match": 50,
            "no_match": 50,
        }
    )
    assert mean_baseline(table)["mae"] == pytest.approx(20)
    assert mean_baseline(table)["termination_match"] is None


def test_a_perfect_model_is_stored_with_zeros():
    truth = materials(2)
    run = Run("cleavage", "m", "m", Source("x"), table_of(truth), measured=Measured(truth))
    metrics = Baseline.of([run]).metrics
    assert [metrics[name] for name in ("mape", "mae", "outliers", "no_match")] == [0, 0, 0, 0]


def test_a_tie_earns_no_credit():
    table = table_of({"A/1/0": 1, "A/1/1": 2, "B/1/0": 1, "B/2/0": 2})
    score = SUITE.score(table, np.full(4, 5.0))
    assert (score["termination_match"], score["miller_match"], score["no_match"]) == (0, 50, 50)


def test_a_resampling_is_the_set_with_materials_repeated():
    table = table_of({"A/1/0": 10, "A/2/0": 20, "B/1/0": 40, "B/2/0": 30, "C/1/0": 7})
    repeated = table_of({"A/1/0": 10, "A/2/0": 20, "B/1/0": 10, "B/2/0": 20, "C/1/0": 7})
    errors = Errors(table, np.array([11.0, 25, 1, 2, 9]))
    errors.counts = np.array([2, 0, 1])
    weighted = SUITE.compute(errors)
    assert weighted == pytest.approx(SUITE.score(repeated, np.array([11.0, 25, 11, 25, 9])))


def test_intervals_are_over_materials_and_changes_are_paired():
    table = table_of(materials(400, 100, 100))
    old = 120 + np.repeat(np.random.default_rng(0).normal(0, 5, 400), 2)
    now, before = (SUITE.resample(table, values)["mae"] for values in (old + 1, old))
    assert now.std() == pytest.approx(5 / 20, rel=0.15)
    assert now - before == pytest.approx(np.ones(1000))


@pytest.mark.parametrize(
    ("size", "shift", "failed"),
    [(100, 0.24, []), (100, 0.26, ["mape"]), (400, 0.49, []), (400, 0.51, ["mae"])],
)
def test_default_tolerances_from_a_perfect_baseline(problems, size, shift, failed):
    truth = materials(3, size, size + 0.01)
    assert problems(truth, truth, {row: value + shift for row, value in truth.items()}) == failed


@pytest.mark.parametrize(
    ("count", "flips", "failed"),
    [(12, 3, False), (12, 4, True), (5000, 25, False), (5000, 26, True)],
)
def test_termination_match_may_lose_a_share_or_half_a_point(problems, count, flips, failed):
    truth = materials(count, 100, 100.1)
    new = truth | {f"m{i:03}/a/0": 100.2 for i in range(flips)}
    found = problems(truth, truth, new, weights="same", tolerances={"drift": 1})
    assert found == ["termination_match"] * failed


@pytest.mark.parametrize(("move", "failed"), [(1e-6, False), (0.049, False), (0.051, True)])
def test_a_flip_counts_only_if_the_gap_really_moved(problems, move, failed):
    truth = materials(5)
    old = materials(5, 105, 105 + 5e-7)
    new = materials(5, 105 + move, 105 + 5e-7)
    found = problems(truth, old, new, limits={"termination_match": 100})
    assert found == ["termination_match"] * 2 * failed


@pytest.mark.parametrize(("chlorides", "failed"), [(49, []), (50, ["element_mape"])])
def test_an_element_with_100_slabs_is_gated(problems, chlorides, failed):
    truth = materials(900)
    elements = {f"m{i:03}": "Al Cl" for i in range(chlorides)}
    new = {row: value * (1.021 if row[:4] in elements else 1) for row, value in truth.items()}
    assert problems(truth, truth, new, elements) == failed
    assert "mape:halogen" in problems(truth, truth, new, elements, limits={"mape:halogen": 2})
    assert problems(truth, truth, new, elements, tolerances={"element_mape": 3}) == []


def test_many_worse_elements_are_one_failure(problems):
    truth = materials(900)
    elements = {f"m{i:03}": "Li Na K Cl Br I" for i in range(50)}
    new = {row: value * (1.021 if row[:4] in elements else 1) for row, value in truth.items()}
    assert problems(truth, truth, new, elements) == ["element_mape"]


def test_drift_is_off_unless_set_and_counts_improvements(problems):
    truth = materials(3)
    old = truth | {"m000/b/0": 115}
    assert problems(truth, old, truth) == []
    assert problems(truth, old, truth, tolerances={"drift": 4}) == ["drift"]


def test_a_limit_on_a_metric_that_has_no_value_fails(problems):
    truth = {"A/1/0": 10.0, "B/1/0": 20.0}
    assert problems(truth, truth, truth) == []
    assert problems(truth, truth, truth, limits={"termination_match": 1}) == ["termination_match"]
