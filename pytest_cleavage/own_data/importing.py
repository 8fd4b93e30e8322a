"""`pytest-cleavage import`: make a reference set from the DFT results that the user has."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError

if TYPE_CHECKING:
    from pytest_cleavage.own_data.pairing import Pair, Paired


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "import",
        help="make a reference set from your own DFT results",
        description="Find the slabs among your frames, and pair each with its bulk.",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    text = "extxyz, .db, .traj, or a folder of VASP or Quantum ESPRESSO output"
    add("paths", type=Path, nargs="+", metavar="FILE", help=text)
    add("-o", "--output", type=Path, required=True, metavar="FILE.extxyz")
    add("--labelled-by", metavar="TEXT", help="the code, functional and settings, for the record")
    add("--list", action="store_true", help="name every frame that is left out")
    add("--overwrite", action="store_true", help="replace an existing data set")


def run(options: argparse.Namespace) -> None:
    from pytest_cleavage.build import output
    from pytest_cleavage.data import loose
    from pytest_cleavage.own_data import pairing

    output.check_target(options.output, options.overwrite, options.paths)
    found = pairing.pair(loose.read(options.paths))
    print(*account(found, options.list), sep="\n")
    if not found.pairs:
        raise CleavageError(
            f"No slab could be paired with its bulk, so {options.output} was not written."
        )
    files.write_text(options.output, as_text(found, options.labelled_by))
    print(f"Wrote {options.output}. Use it with pytest --cleavage-data={options.output}")


def account(found: Paired, in_full: bool = False) -> Iterator[str]:
    """What was made of every frame."""
    from pytest_cleavage.core.errors import printable

    for name, pairs in found.pairs.items():
        planes = " ".join(f"({' '.join(map(str, each.plane.miller))})" for each in pairs)
        group = pairs[0].material.crystal.space_group
        bulks = list(dict.fromkeys(each.bulk.where for each in pairs))
        yield f"{name}, space group {group}: {len(pairs)} slabs: {planes}"
        yield printable(f"  bulk: {_some(bulks, in_full)}")
    if others := {what: places for what, places in found.others.items() if places}:
        yield "Left out:"
    for what, places in others.items():
        yield printable(f"  {len(places):,} {what}: {_some(places, in_full)}")


def _some(places: list[str], in_full: bool) -> str:
    if in_full:
        return "".join(f"\n    {place}" for place in places)
    return places[0] + (f"; and {len(places) - 1:,} more" if places[1:] else "")


def as_text(found: Paired, labelled_by: str | None = None) -> str:
    rows = ((name, each) for name, pairs in found.pairs.items() for each in pairs)
    return "".join(_row(*row, labelled_by) for row in rows)


def _row(material: str, pair: Pair, labelled_by: str | None) -> str:
    from pytest_cleavage.core.extxyz import format_frame
    from pytest_cleavage.own_data import likeness, pairing

    slab, reference = pair.slab, float(f"{pair.reference / 1000:.12g}")
    forces, fixed, _ = slab.columns
    info = {
        "mpid": material,
        "miller": " ".join(map(str, pair.plane.miller)),
        "term": pair.plane.term or 0,
        "ref_cleavage_energy": reference,
        "ref_unit": "eV/A^2",
        "dft_energy": slab.energy,
    }
    if forces is not None and likeness.largest_force(slab) < pairing.RELAXED:
        info |= {"ref_surface_energy": reference, "relaxed_dft_energy": slab.energy}
    if by := labelled_by or slab.info.get("labelled_by"):
        info["labelled_by"] = by
    vectors = {} if forces is None else {"ref_forces": forces}
    text = format_frame(replace(slab.structure, fixed=fixed), info, vectors)
    return text + format_frame(pair.bulk.structure, {"dft_energy": pair.bulk.energy})
