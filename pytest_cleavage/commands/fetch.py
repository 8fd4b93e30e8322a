"""`pytest-cleavage fetch`: download and convert data sets ahead of an offline run."""

import argparse
from typing import Any

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError, nearest


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("fetch", help="download a data set into the cache")
    parser.add_argument("data", nargs="?", help="a set's name, or all (default: the first suite's)")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage import suites
    from pytest_cleavage.data.dataset import Source

    owners = {name: suite for suite in suites.known().values() for name in suite.downloads}
    wanted = options.data or next(iter(owners))
    if wanted not in (*owners, "all"):
        raise CleavageError(f"Unknown set {wanted!r}. {nearest(wanted, [*owners, 'all'])}")
    files.writable_cache_dir("data")
    for name in owners if wanted == "all" else [wanted]:
        suite = owners[name]
        dataset = suite.open(Source(suite.downloads[name]))
        print(f"{name}: {len(dataset.table):,} {suite.noun}s, ready in {dataset.folder}")
