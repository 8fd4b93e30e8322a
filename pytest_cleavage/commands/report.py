"""`pytest-cleavage report`: reports from saved results."""

import argparse
from pathlib import Path
from typing import Any

from pytest_cleavage.core import project
from pytest_cleavage.report import outputs


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("report", help="show saved results, or write them as a report")
    parser.add_argument(
        "results", nargs="*", type=Path, help="--cleavage-json files (default: the last run)"
    )
    outputs.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage import results
    from pytest_cleavage.report import terminal
    from pytest_cleavage.run import last

    outputs.check_distinct(vars(options), options.results)
    if options.results:
        saved = results.read_together(options.results)
    else:
        saved = last.read(project.find_root())
    print(terminal.summary_text(saved.runs, saved.rules.rank))
    outputs.write(saved, vars(options))
