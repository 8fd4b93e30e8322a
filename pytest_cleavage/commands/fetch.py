"""`pytest-cleavage fetch`: download and convert data sets ahead of an offline run."""

import argparse
from typing import Any

_SETS = {"paper": "cleavage", "adsorption": "adsorption"}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("fetch", help="download a data set into the cache")
    parser.add_argument("data", nargs="?", choices=[*_SETS, "all"], default="paper")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage import suites
    from pytest_cleavage.data.dataset import Source

    for name in _SETS if options.data == "all" else [options.data]:
        suite = suites.get(_SETS[name])
        dataset = suite.open(Source("paper" if name == "paper" else suite.default_data))
        print(f"{name}: {len(dataset.table):,} {suite.noun}s, ready in {dataset.folder}")
