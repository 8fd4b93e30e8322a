"""`pytest-cleavage u-audit`: how likely a training set is to teach the Hubbard-U fault."""

import argparse
from pathlib import Path
from typing import Any


def register(subparsers: Any) -> None:
    about = "show each U metal's share of frames with U, and their oxygen density"
    parser = subparsers.add_parser("u-audit", help=about, description=about)
    parser.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="extxyz, aselmdb, zips or folders"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--force", action="store_true", help="replace an earlier output")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage.core.progress import progress_bar
    from pytest_cleavage.training import audit, frames, output

    output.check_target(options.json, options.paths, options.force)
    for path in options.paths:
        frames.check_path(path)  # A mistyped name should not wait for the files before it.
    stream = (frame for path in options.paths for frame in frames.read(path))
    result = audit.audit(progress_bar(stream, "Reading frames"))
    print(audit.describe(result))
    if options.json:
        output.write_json(options.json, result)
