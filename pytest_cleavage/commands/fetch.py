"""`pytest-cleavage fetch`: download data sets and weights ahead of an offline run."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_cleavage.core import files, project
from pytest_cleavage.core.errors import CleavageError, nearest


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("fetch", help="download a data set, or weights, ahead of a run")
    parser.add_argument("data", nargs="?", help="a set's name, or all (default: the first suite's)")
    text = "load this model once, so that its makers' loader downloads the weights. Repeatable"
    parser.add_argument("--model", action="append", default=[], metavar="NAME", help=text)
    parser.add_argument("--python", metavar="PATH", help="the models' interpreter")
    parser.add_argument("--isolate", action="store_true", help="build the models' environments")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    if options.data or not options.model:
        _fetch_data(options.data)
    if options.model:
        _fetch_weights(options)


def _fetch_weights(options: argparse.Namespace) -> None:
    from pytest_cleavage.models.catalogue.environments import isolated_python
    from pytest_cleavage.models.process.child import ChildBackend, Placement
    from pytest_cleavage.run.choose_models import choose_models
    from pytest_cleavage.run.settings import PathSetting, Settings

    root, here = project.find_root(), Path.cwd()
    models = [
        PathSetting(name.strip(), here) for names in options.model for name in names.split(",")
    ]
    pythons = [PathSetting(options.python, here)] if options.python else []
    for spec in choose_models(Settings(root=root, rootdir=root, models=models, pythons=pythons)):
        if options.isolate and spec.family and not spec.python:
            spec = replace(spec, python=isolated_python(spec))
        ChildBackend(spec, Placement(search_path=[str(here), str(root)])).close()
        print(f"{spec.label}: loaded, so its weights are in its makers' cache")


def _fetch_data(wanted: str | None) -> None:
    from pytest_cleavage import suites
    from pytest_cleavage.data.dataset import Source

    owners = {name: suite for suite in suites.known().values() for name in suite.downloads}
    wanted = wanted or next(iter(owners))
    if wanted not in (*owners, "all"):
        raise CleavageError(f"Unknown set {wanted!r}. {nearest(wanted, [*owners, 'all'])}")
    files.writable_cache_dir("data")
    for name in owners if wanted == "all" else [wanted]:
        suite = owners[name]
        dataset = suite.open(Source(suite.downloads[name]))
        print(f"{name}: {len(dataset.table):,} {suite.noun}s, ready in {dataset.folder}")
