"""`pytest-cleavage init`: set up a gate for the chemistry that a model is trained for."""

import argparse
from pathlib import Path
from typing import Any


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "init",
        help="set up a gate for your own chemistry",
        description="Write a set of slabs, a baseline and the settings for `pytest --cleavage`.",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("--model", required=True, metavar="NAME", help="a model, module:factory or file.py:factory")
    add("--checkpoint", metavar="PATH", help="its weights")
    add("--elements", metavar="SYMBOLS", help="such as Ir,O (default: the model's, if it has few)")
    text = "take the crystals and any DFT slabs from these frames; repeatable"
    add("--training-set", type=Path, action="append", default=[], metavar="FILE", help=text)
    add("--teacher", metavar="MODEL", help="labels the slabs (default: the best that is installed)")
    text = "the interpreter of the model, or of a model or family by name; repeatable"
    add("--python", action="append", default=[], metavar="[NAME=]PATH", help=text)
    add("--isolate", action="store_true", help="run each family in an environment built for it")
    add("--device", default="auto", help="auto (default), cpu or cuda")


def run(options: argparse.Namespace) -> int:
    from pytest_cleavage.own_data import init

    return init.run(options)
