"""`pytest-cleavage merge`: the verdict of a run that was made in parts."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_cleavage.report import outputs


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("merge", help="gate the parts of a --cleavage-part run as one")
    parser.add_argument("parts", nargs="+", type=Path, help="each part's --cleavage-json file")
    parser.add_argument("--baselines", type=Path, metavar="DIR", help="look only there")
    outputs.add_arguments(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    from pytest_cleavage.gate import results
    from pytest_cleavage.gate.judge import Gate
    from pytest_cleavage.gate.merge import merge
    from pytest_cleavage.report import terminal

    outputs.check_distinct(vars(options), options.parts)
    rules, runs = merge(options.parts)
    if options.baselines:
        rules = replace(rules, baselines=str(options.baselines.absolute()))
    gate = Gate(rules, results.project_root())
    merged = results.Results(rules, [(each, gate.judge(each)) for each in runs])
    print("\n".join(terminal.summary(merged.runs)))
    results.keep_as_last(merged, gate.root)
    outputs.write(merged, vars(options))
    return int(not all(verdict.passed for _, verdict in merged.runs))
