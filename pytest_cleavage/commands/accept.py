"""`pytest-cleavage accept`: adopt a finished run as the baseline, without recomputing it."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError, nearest

if TYPE_CHECKING:
    from pytest_cleavage.results.run import Run


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("accept", help="adopt the last run as the baseline")
    parser.add_argument("results", nargs="*", type=Path, help="saved results to adopt instead")
    parser.add_argument("--model", help="only this model or checkpoint label")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--best", action="store_true", help="only the checkpoint that ranks first")
    choice("--seeds", action="store_true", help="store all as trainings of one recipe")
    parser.add_argument("--baselines", type=Path, metavar="DIR", help="write there instead")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from pytest_cleavage import results
    from pytest_cleavage.gate import update
    from pytest_cleavage.gate.judge import Gate
    from pytest_cleavage.report import terminal
    from pytest_cleavage.run import last

    root = project.find_root()
    saved = results.read_together(options.results) if options.results else last.read(root)
    runs = [each for each, _ in saved.runs if options.model in (None, each.model)]
    labels = list(dict.fromkeys(each.model for each, _ in saved.runs))
    if not runs:
        raise CleavageError(
            f"No run is of {options.model!r}. {nearest(str(options.model), labels)}"
        )
    if options.best:
        runs = _best(runs, saved.incomplete)
    if len(update.by_baseline(runs)) < len(runs) and not options.seeds:
        raise CleavageError(
            f"Choose one checkpoint with --best, or with --model: {', '.join(labels)}. "
            "If they are trainings of one recipe, store them all with --seeds."
        )
    rules = replace(saved.rules, rank=False)
    if options.baselines:
        rules = replace(rules, baselines=str(options.baselines.absolute()))
    judged = update.update(Gate(rules, saved.rootdir_under(root)), runs, saved.incomplete)
    if not options.results:
        print(f"The last run ended at {last.ended(root)}.")
    print(terminal.summary_text(judged))
    return int(not all(verdict.passed for _, verdict in judged))


def _best(runs: list[Run], incomplete: str | None) -> list[Run]:
    """Of each model, the runs of the sound checkpoint that ranks first on the first data set."""
    from pytest_cleavage.gate.judge import Gate
    from pytest_cleavage.report import tables
    from pytest_cleavage.results.rules import Rules

    inspected = [(each, Gate(Rules(), Path()).inspect(each, incomplete)) for each in runs]
    unsound = {each.model for each, verdict in inspected if verdict.failures}
    ranked = [each for each, _ in next(tables.by_data(inspected))]
    best: dict[str, str] = {}
    for each in sorted(ranked, key=lambda each: each.model in unsound):
        best.setdefault(each.baseline_name, each.model)
    print(f"The best by {tables.ranked_by(ranked[0])} is {', '.join(best.values())}.")
    return [each for each in runs if each.model in best.values()]
