"""What the Markdown and the HTML report both open with: the verdict of all the runs."""

from collections.abc import Sequence
from typing import NamedTuple

from pytest_cleavage.core.errors import some
from pytest_cleavage.report import tables
from pytest_cleavage.results.verdict import Judged
from pytest_cleavage.suites import hubbard_fault


class Overall(NamedTuple):
    state: str  # "failed", "passed" or "open"
    text: str


def overall(judged: Sequence[Judged]) -> Overall:
    failed = sum(bool(verdict.problems) for _, verdict in judged)
    several = len(judged) > 1
    if failed:
        count = f": {failed} of {len(judged)} runs" if several else ""
        return Overall("failed", f"Gate failed{count}")
    if judged and all(verdict.passed for _, verdict in judged):
        return Overall(
            "passed", f"Gate passed: all {len(judged)} runs" if several else "Gate passed"
        )
    has_parts = any(run.part for run, _ in judged)
    return Overall("open", "No verdict yet: merge the parts" if has_parts else "No verdict")


def hubbard_faults(judged: Sequence[Judged]) -> list[str]:
    """What the Hubbard-U suites, taken together, say of each model."""
    lines: dict[str, dict[str, str]] = {}
    for run, _ in judged:
        if "hubbard" in run.suite.groups and len(run.scored[0]):
            lines.setdefault(run.model, {})[run.suite_name] = run.suite.diagnose(*run.scored)[0]
    models: dict[str, list[str]] = {}
    for model, by_suite in lines.items():
        models.setdefault(hubbard_fault.together(by_suite), []).append(model)
    return [f"{some(names)}: {said}" for said, names in models.items()]


def failed_first(judged: Sequence[Judged]) -> list[Judged]:
    return sorted(judged, key=lambda pair: not pair[1].problems)


def standings(group: Sequence[Judged], with_published: bool = False) -> tables.TextTable:
    """The ranking with each run's verdict."""
    words = [tables.word(*pair) for pair in group]
    return tables.with_column(tables.ranking(group, with_published), "gate", words)
