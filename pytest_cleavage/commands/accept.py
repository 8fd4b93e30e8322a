"""`pytest-cleavage accept`: adopt a finished run as the baseline, without recomputing it."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError, nearest


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("accept", help="adopt the last run as the baseline")
    parser.add_argument("results", nargs="*", type=Path, help="saved results to adopt instead")
    parser.add_argument("--model", help="only this model or checkpoint label")
    parser.add_argument("--seeds", action="store_true", help="store all as trainings of one recipe")
    parser.add_argument("--baselines", type=Path, metavar="DIR", help="write there instead")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from pytest_cleavage.gate import results, update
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
    if len(update.by_baseline(runs)) < len(runs) and not options.seeds:
        raise CleavageError(
            f"Choose one checkpoint with --model: {', '.join(labels)}. "
            "If they are trainings of one recipe, store them all with --seeds."
        )
    rules = saved.rules
    if options.baselines:
        rules = replace(rules, baselines=str(options.baselines.absolute()))
    judged = update.update(Gate(rules, saved.rootdir_under(root)), runs, saved.incomplete)
    if not options.results:
        print(f"The last run ended at {last.ended(root)}.")
    print(terminal.summary_text(judged))
    return int(not all(verdict.passed for _, verdict in judged))
