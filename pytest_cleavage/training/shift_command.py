"""`pytest-cleavage u-shift`: fit and apply shifts that take PBE+U energies onto PBE's scale."""

import argparse
import dataclasses
import sys
from pathlib import Path
from typing import Any

from pytest_cleavage.core.errors import CleavageError


def register(subparsers: Any) -> None:
    about = "fit or apply per-metal shifts of a training set's PBE+U energies"
    parser = subparsers.add_parser("u-shift", help=about, description=about)
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    about = "fit the shifts to structures that have both a PBE and a PBE+U energy"
    fit = actions.add_parser("fit", help=about, description=about)
    fit.add_argument("pbe", type=Path, metavar="PBE", help="a set with the PBE energies")
    fit.add_argument(
        "pbe_u",
        type=Path,
        nargs="?",
        metavar="PBE_U",
        help="the same structures in the same order with PBE+U energies, unless PBE has both",
    )
    for option, name in (("--pbe-key", "PBE"), ("--pbe-u-key", "PBE+U")):
        fit.add_argument(
            option, metavar="KEY", help=f"key of the {name} energy (default: energy or REF_energy)"
        )
    fit.add_argument("-o", "--output", type=Path, metavar="JSON", help="write the shifts here")
    fit.set_defaults(run=run_fit)

    about = "copy a set, shifting the energies of the frames to which U applies"
    apply = actions.add_parser("apply", help=about, description=about)
    apply.add_argument(
        "input", type=Path, metavar="INPUT", help="extxyz, aselmdb, a zip or a folder"
    )
    apply.add_argument(
        "--shifts", required=True, metavar="JSON|wang", help="what fit wrote, or Wang et al.'s"
    )
    apply.add_argument(
        "-o", "--output", type=Path, required=True, help="the copy, in the same form"
    )
    apply.add_argument(
        "--energy-key",
        action="append",
        default=[],
        metavar="KEY",
        help="key of the energy to shift; repeatable (default: energy or REF_energy)",
    )
    apply.set_defaults(run=run_apply)

    for action in (fit, apply):
        action.add_argument("--force", action="store_true", help="replace an earlier output")


def run_fit(options: argparse.Namespace) -> None:
    from pytest_cleavage.training import fit, output

    if not (options.pbe_u or options.pbe_key or options.pbe_u_key):
        raise CleavageError(
            "Give a second file with the PBE+U energies, or name the two energies in this one "
            "with --pbe-key and --pbe-u-key."
        )
    output.check_target(options.output, [options.pbe, options.pbe_u], options.force)
    result = fit.fit(fit.read_pairs(options.pbe, options.pbe_u, options.pbe_key, options.pbe_u_key))
    print(fit.describe(result))
    if not result.shifts:
        raise CleavageError("These pairs determine no shift.")
    if options.output:
        output.write_json(options.output, dataclasses.asdict(result))


def run_apply(options: argparse.Namespace) -> None:
    from pytest_cleavage.training import apply, output

    path = None if options.shifts.lower() == apply.WANG else Path(options.shifts)
    shifter = apply.Shifter(
        apply.read_shifts(path) if path else apply.wang_shifts(), options.energy_key
    )
    output.check_target(options.output, [options.input, path], options.force)
    shifter.copy(options.input, options.output)
    # The output may be /dev/stdout, which the summary must not end up in.
    print(shifter.summary(), file=sys.stdout if options.output.is_file() else sys.stderr)
