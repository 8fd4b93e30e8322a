"""CHGNet on the embedded sets of `decohesion` and `dynamics`."""

import pytest

from pytest_cleavage import compare, evaluate, suites
from pytest_cleavage.data.dataset import Source


def test_every_embedded_plane_has_a_curve_and_its_peak():
    table = suites.get("decohesion").open(Source("planes")).table
    peaks = dict(zip(table["formula"].tolist(), table["reference_peak"].tolist(), strict=True))
    assert len(peaks) == 10 and min(peaks.values()) > 1
    assert peaks["Al"] == pytest.approx(11.2, abs=0.3)


@pytest.mark.parametrize("suite", ["decohesion", pytest.param("dynamics", marks=pytest.mark.slow)])
def test_a_sample_passes_against_the_shipped_baseline(suite):
    verdict = compare(result := evaluate("chgnet", suite, sample=1), "chgnet")
    assert verdict.passed, verdict
    assert result.predictions == pytest.approx(verdict.baseline_predictions, abs=0.03)
