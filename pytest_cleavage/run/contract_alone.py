"""The calculator's contract on its own, for a model that has no baseline."""

from pathlib import Path

from pytest_cleavage import contract
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.gate import evidence
from pytest_cleavage.gate.checks.contract import findings
from pytest_cleavage.results.run import Measured
from pytest_cleavage.results.verdict import Verdict
from pytest_cleavage.run.loaded_model import LoadedModel


def judge(loaded: LoadedModel, root: Path) -> Verdict:
    """Every case must hold."""
    elements = loaded.backend.info.elements or contract.elements_answered(loaded.backend)
    if not (outcomes := loaded.contract(elements)):
        raise CleavageError(f"{loaded.spec.label} gives an energy for no element's crystal.")
    verdict = Verdict(list(findings(outcomes, {}, {})))
    verdict.details += evidence.write(
        loaded.spec.label, Measured(contract=outcomes), verdict.failures, root
    )
    return verdict
