"""`pytest-cleavage label`: give any structures the energies and forces of any calculator."""

from __future__ import annotations

import argparse
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_cleavage.build import command as build
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError

if TYPE_CHECKING:
    from pytest_cleavage.build.results import Results
    from pytest_cleavage.build.surface import Calculation
    from pytest_cleavage.data.loose import Frame

#: The keys that an earlier calculator gave, and that would be wrong beside the new labels.
_OLD_LABELS = re.compile(r".*(energy|energies|stress|virial|dipole|magmom).*|labelled_by|settings")


def register(subparsers: Any) -> None:
    about = "give structures a calculator's energies and forces, to train on"
    parser = subparsers.add_parser("label", help=about, description=about)
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="FILE", help="extxyz, or any file that ASE reads")
    text = "gpaw, a model, module:factory or file.py:factory"
    add("--calculator", required=True, metavar="NAME", help=text)
    add("-o", "--output", type=Path, required=True, metavar="FILE.extxyz")
    build.add_calculator_options(add)
    add("--skip-failed", action="store_true", help="leave out structures that get no labels")
    add("--overwrite", action="store_true", help="replace an existing file")


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage.build import label, output
    from pytest_cleavage.build.surface import K_LENGTH
    from pytest_cleavage.data import loose

    output.check_target(options.output, options.overwrite, options.paths)
    spec, placement = build.calculator(options, options.calculator, label.GPAW)
    frames = {frame: _calculation(frame) for frame in loose.read(options.paths)}
    named = {frame.where: each for frame, each in frames.items()}
    wanted = {each.key: (name, each) for name, each in named.items()}
    progress, sample = Path(f"{options.output}.progress"), next(iter(frames)).structure
    with label.started(spec, placement, progress, K_LENGTH, named, sample) as (saved, results):
        label.compute(saved, wanted, wanted.keys(), results)
    if results.failures and not (options.skip_failed and results.energies):
        key, why = next(iter(results.failures.items()))
        raise CleavageError(
            f"{len(results.failures)} of {len(wanted)} failed, such as {wanted[key][0]}: {why}. "
            "Mend that and run the command again, or add --skip-failed."
        )
    done = [(frame, each.key) for frame, each in frames.items() if each.key in results.energies]
    output.check_target(options.output, options.overwrite)
    files.write_text(options.output, "".join(_as_text(*each, results) for each in done))
    if not results.failures:
        shutil.rmtree(saved.folder)
        if not any(progress.iterdir()):
            progress.rmdir()
    print(f"Wrote {len(done):,} structures to {options.output}, labelled by {results.labelled_by}.")


def _calculation(frame: Frame) -> Calculation:
    import numpy as np

    from pytest_cleavage.build.surface import K_LENGTH, Calculation
    from pytest_cleavage.core import geometry
    from pytest_cleavage.data.doubts import LEAST_VACUUM

    if not len(frame.given):
        raise CleavageError(f"ASE finds no structure in {frame.where}.")
    heights, gaps = geometry.heights_and_gaps(frame.structure)
    mesh = np.where(gaps < LEAST_VACUUM, np.ceil(K_LENGTH / heights - 1e-9), 1)
    return Calculation(frame.structure, tuple(map(int, mesh)), moments=frame.columns[2])


def _as_text(frame: Frame, key: str, results: Results) -> str:
    """Under ASE's names, and again under those that MACE's trainer asks for."""
    from pytest_cleavage.core.extxyz import format_frame

    info = {name: value for name, value in frame.info.items() if not _OLD_LABELS.fullmatch(name)}
    info |= dict.fromkeys(("energy", "REF_energy"), results.energies[key])
    info |= {"labelled_by": results.labelled_by, "pbc": " ".join("FT"[on] for on in frame.pbc)}
    forces = (
        dict.fromkeys(("forces", "REF_forces"), results.forces[key])
        if key in results.forces
        else {}
    )
    return format_frame(replace(frame.given, fixed=frame.columns[1]), info, forces, decimals=8)
