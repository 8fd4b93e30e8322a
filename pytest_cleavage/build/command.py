"""`pytest-cleavage build`: make a reference set from bulk crystals."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_cleavage.core.errors import CleavageError, some

if TYPE_CHECKING:
    from pytest_cleavage.build.results import Results
    from pytest_cleavage.build.surface import Surface
    from pytest_cleavage.models.process.child import Placement
    from pytest_cleavage.models.spec import ModelSpec

#: The defaults are those of `core`. That of the mesh depends on the crystal.
CUTTING = {"max_index": 1, "thickness": 10.0, "vacuum": 12.5, "symprec": 0.01}
_FMAX = 0.02
_WRITING = ("output", "labelled_by", "skip_failed", "overwrite")
#: The options that each way of labelling needs, and all that it takes.
_NEEDS = {
    "calculator": ("crystals", "output"),
    "export": ("crystals",),
    "collect": ("result", "labelled_by", "output"),
}
_TAKES = {
    "calculator": (
        "crystals",
        "only",
        "polar",
        "decohesion",
        *CUTTING,
        "k_length",
        "python",
        "isolate",
        "device",
        "threads",
        "timeout",
        "relax",
        "fmax",
        "start_from",
        *_WRITING,
    ),
    "export": ("crystals", "only", "polar", "decohesion", *CUTTING, "k_length", "format"),
    "collect": ("result", "dipole_corrected", *_WRITING),
}


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "build",
        help="make a reference set from bulk crystals",
        description="Cut bulk crystals into slabs, and label them here or on a cluster.",
    )
    parser.set_defaults(run=run)
    parser.add_argument(
        "crystals", nargs="*", metavar="CRYSTAL", help="a CIF, a file that ASE reads, core or wide"
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--calculator", metavar="NAME", help="gpaw, a model, module:factory or file.py:factory")
    add("--export", type=Path, metavar="DIR", help="write the unlabelled structures")
    add("--collect", type=Path, metavar="DIR", help="read the energies of an exported folder")

    add = parser.add_argument_group("cutting (lengths in Å)").add_argument
    add("--only", metavar="NAMES", help="only these materials, with commas between")
    add("--polar", action="store_true", help="keep polar slabs, and correct their dipoles")
    add("--decohesion", action="store_true", help="also pull each crystal apart, in 12 steps")
    for name, kind, least, most, meaning in (
        ("max_index", int, 1, 6, "the largest Miller index"),
        ("thickness", float, 1, 200, "the least height of a slab"),
        ("vacuum", float, 5, 200, "the distance between a slab and its image"),
        ("symprec", float, 1e-4, 0.5, "how far an atom may be from its symmetric site"),
    ):
        text = f"{meaning} (default {CUTTING[name]:g})"
        add(_flag(name), type=_between(kind, least, most), metavar="N", help=text)
    text = "k-points along a reciprocal vector b: ceil(this × |b|) (default 27; 40 for an element)"
    add("--k-length", type=_between(float, 1, 500), metavar="N", help=text)

    add = parser.add_argument_group("with --calculator").add_argument
    add_calculator_options(add)
    add("--relax", action="store_true", help="also relax each slab's atoms")
    text = f"relax until no force is above this, in eV/Å (default {_FMAX})"
    add("--fmax", type=_between(float, 1e-4, 0.2), metavar="F", help=text)
    add("--start-from", metavar="MODEL", help="start each relaxation from this model's minimum")

    add = parser.add_argument_group("with --export or --collect").add_argument
    add("--format", help="a format of ASE's to write beside extxyz; vasp is POSCAR and KPOINTS")
    add("--result", metavar="FILE", help="each job's output, such as OUTCAR or '*.pwo'")
    add("--dipole-corrected", action="store_true", help="the polar jobs ran with a correction")

    add = parser.add_argument_group("the data set").add_argument
    add("-o", "--output", type=Path, metavar="FILE.extxyz")
    add("--labelled-by", metavar="TEXT", help="the code, functional and settings, for the record")
    add("--skip-failed", action="store_true", help="leave out slabs that have no energy")
    add("--overwrite", action="store_true", help="replace an existing data set")


def add_calculator_options(add: Callable[..., object]) -> None:
    add("--python", "--cleavage-python", metavar="PATH", help="its interpreter or environment")
    add("--isolate", "--cleavage-isolate", action="store_true", help="build a model's environment")
    add("--device", choices=["cpu", "cuda"], help="default cpu")
    add("--threads", type=_between(int, 1, 4096), metavar="N", help="OpenMP threads (default 1)")
    add("--timeout", type=_between(float, 0.001, math.inf), metavar="S", help="for one structure")


def run(options: argparse.Namespace) -> int:
    mode = _mode(options)
    from pytest_cleavage.build import cluster, label, output

    if mode == "export":
        surfaces = _cut(options)
        count = cluster.export(surfaces, options.export, options.format)
        print(f"Wrote {count} jobs to {options.export}. Read their energies back with --collect.")
        if polar := sum(surface.slab.polar for surface in surfaces):
            print(f"{polar} need a dipole correction: see {cluster.DIPOLE_NOTE} in their folders.")
        label.say_what_has_no_moments({s.material: s.slab for s in surfaces}, by_recipe=False)
        if options.format and any(surface.slab.moments is not None for surface in surfaces):
            print("Each job's magnetic moments are in its structure.extxyz, as `initial_magmoms`.")
        return 0
    output.check_target(options.output, options.overwrite)
    if mode == "collect":
        surfaces, results = cluster.collect(
            options.collect, options.result, options.dipole_corrected
        )
    else:
        surfaces, results = _label(options)
    results.labelled_by = options.labelled_by or results.labelled_by
    output.check_target(options.output, options.overwrite)  # Hours may have passed.
    return output.write(options.output, surfaces, results, options.skip_failed)


def _mode(options: argparse.Namespace) -> str:
    """Refuse an option that would be ignored, then fill in the defaults."""
    mode = next(name for name in _NEEDS if getattr(options, name) is not None)
    for name in dict.fromkeys(name for names in _TAKES.values() for name in names):
        if name in _NEEDS[mode] and not getattr(options, name):
            raise CleavageError(f"--{mode} needs {_flag(name)}.")
        if name not in _TAKES[mode] and getattr(options, name):
            raise CleavageError(f"--{mode} does not take {_flag(name)}.")
    for name in ("fmax", "start_from"):
        if getattr(options, name) and not options.relax:
            raise CleavageError(f"{_flag(name)} needs --relax.")
    for name, default in CUTTING.items():
        setattr(options, name, getattr(options, name) or default)
    return mode


def _cut(options: argparse.Namespace) -> list[Surface]:
    from pytest_cleavage.build import crystals, cut
    from pytest_cleavage.build.results import say

    settings = cut.Settings(
        options.max_index, options.thickness, options.vacuum, options.k_length, options.decohesion
    )
    only = (options.only or "").replace(",", " ").split()
    surfaces = []
    for name, crystal in crystals.read(options.crystals, options.symprec, only).items():
        own = list(cut.surfaces(name, crystal, settings))
        if not own:
            raise CleavageError(f"{name} has no gap of {cut.NARROWEST_GAP} Å to cut through.")
        say(
            f"{name}: space group {crystal.space_group}, {len({s.miller for s in own})} planes, "
            f"{len(own)} slabs of up to {max(len(s.slab.structure) for s in own)} atoms"
        )
        if not options.polar and (polar := [s.id for s in own if s.slab.polar]):
            say(f"  Left out as polar, {len(polar)} of them: {some(polar)}. --polar keeps them.")
        elif options.decohesion and (polar := [s.id for s in own if s.slab.polar]):
            say(f"  Polar slabs get no decohesion curve: {some(polar)}.")
        surfaces += [surface for surface in own if options.polar or not surface.slab.polar]
    if not surfaces:
        raise CleavageError("Every slab is polar. Add --polar, or raise --max-index.")
    return surfaces


def calculator(
    options: argparse.Namespace, name: str, recipe: ModelSpec
) -> tuple[ModelSpec, Placement]:
    """`recipe` is what `gpaw` stands for."""
    from pytest_cleavage.core import project
    from pytest_cleavage.models.catalogue import registry
    from pytest_cleavage.models.catalogue.environments import isolated_python
    from pytest_cleavage.models.process.child import Placement

    here = Path.cwd()
    models = {"gpaw": recipe, **registry.known_models(project.find_root())}
    spec = registry.resolve(name, models, here)
    is_main = name == options.calculator
    if python := (is_main and options.python) or spec.python:
        spec = replace(spec, python=registry.interpreter(python, here))
    elif is_main and options.isolate:
        spec = replace(spec, python=isolated_python(spec))
    return spec, Placement(
        device=options.device or "cpu",
        gpu=os.environ.get("CUDA_VISIBLE_DEVICES", "0") if options.device == "cuda" else "",
        threads=options.threads or 1,
        timeout=options.timeout,
        search_path=[str(here)],
    )


def _label(options: argparse.Namespace) -> tuple[list[Surface], Results]:
    from pytest_cleavage.build import label
    from pytest_cleavage.build.relax import Relaxer
    from pytest_cleavage.data.relaxed_record import MOST_ATOMS, TOO_MANY
    from pytest_cleavage.models.process.child import ChildBackend

    recipe = label.GPAW_FOR_CURVES if options.decohesion else label.GPAW
    recipe = label.GPAW_FOR_RELAXING if options.relax else recipe
    spec, placement = calculator(options, options.calculator, recipe)
    surfaces = _cut(options)
    largest = max(surfaces, key=lambda surface: len(surface.slab.structure))
    if options.relax and len(largest.slab.structure) > MOST_ATOMS:
        raise CleavageError(f"{largest.id} has {len(largest.slab.structure):,} atoms; {TOO_MANY}.")
    progress = Path(f"{options.output}.progress")
    with ExitStack() as stack:
        guide = None
        if options.start_from:
            model = calculator(options, options.start_from, recipe)[0]
            guide = stack.enter_context(closing(ChildBackend(model, placement)))
        relaxer = Relaxer(options.fmax or _FMAX, guide) if options.relax else None
        return surfaces, label.run(surfaces, spec, placement, progress, options.k_length, relaxer)


def _flag(name: str) -> str:
    return "CRYSTAL files" if name == "crystals" else "--" + name.replace("_", "-")


def _between(kind: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:g} and {most:g}")
        return kind(text)

    return number
