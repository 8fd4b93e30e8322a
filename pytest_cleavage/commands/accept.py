"""`pytest-cleavage accept`: adopt a finished run as the baseline, without recomputing it."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_cleavage.errors import CleavageError, nearest


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("accept", help="adopt the last run as the baseline")
    parser.add_argument("results", nargs="?", type=Path, help="from --cleavage-json instead")
    parser.add_argument("--model", help="only this model or checkpoint label")
    parser.add_argument("--baselines", type=Path, metavar="DIR", help="write there instead")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from pytest_cleavage.gate import results
    from pytest_cleavage.gate.judge import Gate

    root = results.project_root()
    saved = results.read(options.results) if options.results else results.read_last(root)
    runs = [each for each, _ in saved.runs if options.model in (None, each.model)]
    labels = list(dict.fromkeys(each.model for each, _ in saved.runs))
    if not runs:
        raise CleavageError(f"No run is of {options.model!r}. {nearest(options.model, labels)}")
    if len({(each.suite_name, each.baseline_name) for each in runs}) < len(runs):
        raise CleavageError(f"Choose one checkpoint with --model: {', '.join(labels)}.")
    rules = saved.rules
    if options.baselines:
        rules = replace(rules, baselines=str(options.baselines.absolute()))
    refused = False
    for each in runs:
        verdict = Gate(rules, root).update(each, saved.incomplete)
        refused |= not verdict.passed
        outcome = (
            "refused: " + "\n".join(verdict.problems) if verdict.problems else verdict.baseline
        )
        print(f"{each.title}: {outcome}")
    return int(refused)
