"""`pytest-cleavage worst`: the slabs behind a failure, and relatives of them to train on."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_cleavage.core import files, project
from pytest_cleavage.core.errors import CleavageError, nearest, some

if TYPE_CHECKING:
    from pytest_cleavage.data.dataset import Dataset
    from pytest_cleavage.results.verdict import Judged


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("worst", help="write the worst slabs, or relatives to train on")
    add = parser.add_argument
    add("results", nargs="?", type=Path, help="a --cleavage-json file (default: the last run)")
    add("-n", type=int, default=10, help="how many slabs (default 10)")
    add("-o", "--output", type=Path, metavar="FILE.extxyz", help="write them and their bulks")
    add("--relatives", type=Path, metavar="FILE.extxyz", help="write unlabelled relatives of them")
    add("--by", choices=["blame", "error"], help="default: blame if the gate failed, else error")
    add("--model", help="this model or checkpoint label (default: the first that failed)")
    add("--overwrite", action="store_true", help="replace files that exist")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage import results
    from pytest_cleavage.run import last
    from pytest_cleavage.run.data_of import data_of
    from pytest_cleavage.suites import movers

    _check(options)
    saved = results.read(options.results) if options.results else last.read(project.find_root())
    chosen = _choose(list(saved.runs), options.model)
    run = chosen[0]
    if isinstance(dataset := data_of(run), str):
        raise CleavageError(f"The structures are not to be had: {dataset}.")
    names, which = _worst(chosen, options.by, options.n)
    rows = movers.places(dataset.table, names)
    print(f"{len(rows)} slabs of {run.table.name}, {which} of {run.model}: {some(names, 10)}")
    if options.output:
        files.write_text(options.output, "".join(run.suite.format_row(dataset, r) for r in rows))
        print(f"Wrote them and their bulks to {options.output}. Do not train on these.")
    if options.relatives:
        frames = _relatives(dataset, rows)
        files.write_text(options.relatives, "".join(frames))
        print(f"Wrote {len(frames)} relatives to {options.relatives}, to label and to train on.")


def _check(options: argparse.Namespace) -> None:
    targets = [path for path in (options.output, options.relatives) if path]
    if not targets:
        raise CleavageError("Name a file with -o, with --relatives, or with both.")
    if options.n < 1:
        raise CleavageError("-n must be 1 or more.")
    if len({path.resolve() for path in targets}) < len(targets):
        raise CleavageError("The test slabs and their relatives must go to two files.")
    for path in targets:
        if path.suffix.lower() not in (".extxyz", ".xyz"):
            raise CleavageError(f"The output is extended XYZ: name it {path.stem}.extxyz.")
        if path.exists() and not options.overwrite:
            raise CleavageError(f"{path} exists. Choose another name, or add --overwrite.")


def _choose(judged: list[Judged], model: str | None) -> Judged:
    from pytest_cleavage.report import overview

    usable = [(run, verdict) for run, verdict in judged if run.suite.has_slabs]
    labels = [run.model for run, _ in usable]
    if not usable:
        raise CleavageError("None of these runs is of a suite of slabs.")
    if model and model not in labels:
        raise CleavageError(f"No run is of {model!r}. {nearest(model, labels)}")
    return overview.failed_first([pair for pair in usable if model in (None, pair[0].model)])[0]


def _worst(judged: Judged, by: str | None, count: int) -> tuple[list[str], str]:
    """The rows' names, and what they are."""
    import numpy as np

    from pytest_cleavage.suites.blame import MOST_ROWS

    run, verdict = judged
    table, values = run.scored
    errors = abs(values / table["reference"] - 1)
    blamed = [*sorted(run.measured.errors), *verdict.blame.rows]
    if by == "error" or not (by or blamed):
        names = table["id"][np.argsort(-errors, kind="stable")].tolist()
        which = "the largest percentage errors"
    else:
        names, which = blamed, "to blame for the failure"
        if len(verdict.blame.rows) == MOST_ROWS:
            old = table.values(verdict.baseline_predictions)
            worse_by = np.nan_to_num(errors - abs(old / table["reference"] - 1))
            order = np.argsort(-worse_by, kind="stable")[: (worse_by > 0).sum()]
            names = list(dict.fromkeys([*blamed, *table["id"][order].tolist()]))
    if not names:
        raise CleavageError(f"{run.model} has no slab to blame, or none with a value.")
    return names[:count], which


def _relatives(dataset: Dataset, rows: list[int]) -> list[str]:
    import numpy as np

    from pytest_cleavage.core.extxyz import format_frame
    from pytest_cleavage.data import relatives

    random = np.random.default_rng(0)
    return [
        format_frame(
            made,
            {"relative_of": dataset.table.ids[row], "config_type": kind.replace(" ", "_")},
            decimals=8,
        )
        for row in rows
        for kind, made in relatives.of(
            dataset.structures(row)[0], dataset.structures(row)[1], random
        )
    ]
