"""Bulk crystals from the user's files, checked and named."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
from ase import Atoms
from ase.geometry import minkowski_reduce
from ase.neighborlist import neighbor_list

from pytest_cleavage.build import cif
from pytest_cleavage.build.cut import MOST_SLAB_ATOMS, Crystal
from pytest_cleavage.core import reduce
from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import inputs, xyz

CLOSEST_ATOMS = 0.5  # Å
WIDEST_GAP = 8.0  # Å


class Entry(NamedTuple):
    where: str
    name: str | None
    structure: Structure
    #: In Å: how far the file's few decimals may have moved an atom from where another's implies.
    rounding: float = 0


def read(paths: Sequence[str], symprec: float, only: Sequence[str] = ()) -> dict[str, Crystal]:
    """Crystals by unique name. One that is given twice is kept once."""
    found: list[tuple[str, Crystal]] = []
    for path in paths:
        for where, name, structure, rounding in _entries(inputs.EMBEDDED.get(path, Path(path))):
            try:
                _check(structure)
                crystal = Crystal.of(structure, max(symprec, rounding))
            except ValueError as error:
                raise CleavageError(f"{where} is not a bulk crystal: {error}.") from error
            name = re.sub(r"[^\w.+()-]+", "_", name or crystal.formula)[:80]
            others = (other for known, other in found if known == name)
            if not any(reduce.same_crystal(o.primitive, crystal.primitive) for o in others):
                found.append((name, crystal))
    crystals = _told_apart(found)
    for name in only:
        if name not in crystals:
            raise CleavageError(f"--only: there is no material {name!r}. {nearest(name, crystals)}")
    return {name: crystal for name, crystal in crystals.items() if name in only or not only}


def read_with_ase(path: Path, index: str) -> list[Atoms]:
    if not path.is_file():
        raise CleavageError(f"There is no file {path}.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            images = ase.io.read(path, index, do_not_split_by_at_sign=True)
    except Exception as error:  # Each of ASE's readers fails in its own way.
        raise CleavageError(f"ASE cannot read {path} ({type(error).__name__}: {error}).") from error
    if not images:
        raise CleavageError(f"ASE finds no structure in {path}.")
    return images


def _entries(path: Path) -> Iterator[Entry]:
    if inputs.kind(path) in inputs.XYZ:
        yield from _xyz_entries(path)
        return
    if inputs.kind(path) == ".cif":
        yield from _cif_entries(path)
        return
    images = read_with_ase(path, ":")
    for number, atoms in enumerate(images, 1):
        where = f"{path}, structure {number}" if len(images) > 1 else str(path)
        if not atoms.pbc.all():
            raise CleavageError(f"{where} is not a bulk crystal: it is not periodic in 3D.")
        # ASE puts the likeliest element on a shared site, which is another material.
        shares = [
            share for site in atoms.info.get("occupancy", {}).values() for share in site.values()
        ]
        if any(isinstance(share, float | int) and share < 0.999 for share in shares):
            raise CleavageError(f"{where} has partly occupied sites: give an ordered cell.")
        yield Entry(where, None, Structure.of(atoms))


def _cif_entries(path: Path) -> Iterator[Entry]:
    if not path.is_file():
        raise CleavageError(f"There is no file {path}.")
    try:
        with inputs.open_text(path) as text:
            text.reconfigure(errors="replace")  # type: ignore[attr-defined]  # Authors' names.
            blocks = cif.blocks(text.read())
    except ValueError as error:
        raise CleavageError(f"{path} is not a valid CIF: {error}.") from error
    if not blocks:
        raise CleavageError(f"{path} lists no atoms.")
    for block in blocks:
        where = f"{path}, data_{block.name}" if len(blocks) > 1 else str(path)
        try:
            structure = cif.structure(block)
        except ValueError as error:
            raise CleavageError(f"Cannot read {where}: {error}.") from error
        longest = np.linalg.norm(structure.cell, axis=1).max()
        yield Entry(where, None, structure, 2 * cif.rounding(block) * longest)


def _xyz_entries(path: Path) -> Iterator[Entry]:
    """Every frame or, of a data set, the first bulk cell of each material."""
    with inputs.open_text(path) as text:
        frames = xyz.frames(str(path), text, MOST_SLAB_ATOMS)
        materials = set()
        empty = True
        for frame in frames:
            empty = False
            name = frame.info.get("mpid")
            if name and "miller" in frame.info:
                frame = next(frames, frame)
                if name in materials:
                    continue
                materials.add(name)
            try:
                if not all(frame.pbc):
                    raise ValueError("it is not periodic in 3D")
                yield Entry(frame.where, name, frame.structure())
            except ValueError as error:
                raise CleavageError(f"{frame.where} is not a bulk crystal: {error}.") from error
    if empty:
        raise CleavageError(f"{path} is empty.")


def _check(structure: Structure) -> None:
    if not 0 < len(structure) <= MOST_SLAB_ATOMS:
        raise ValueError(f"it has {len(structure):,} atoms, and the limit is {MOST_SLAB_ATOMS:,}")
    if not (np.isfinite(structure.cell).all() and np.isfinite(structure.positions).all()):
        raise ValueError("its cell or a position is not a finite number")
    if not structure.numbers.all():
        raise ValueError("X is not an element")
    if structure.volume < len(structure):
        raise ValueError("it has less than 1 Å³ for each atom. Lengths must be in Å")
    reciprocal = np.linalg.inv(minkowski_reduce(structure.cell)[0])
    levels = np.sort(structure.positions @ reciprocal % 1, axis=0)
    gaps = np.diff(levels, axis=0, append=levels[:1] + 1) / np.linalg.norm(reciprocal, axis=0)
    if gaps.max() > WIDEST_GAP:
        raise ValueError(f"it has {gaps.max():.1f} Å of vacuum, like a slab or a molecule")
    if len(neighbor_list("i", structure.atoms(), CLOSEST_ATOMS)):
        raise ValueError(f"two atoms are less than {CLOSEST_ATOMS} Å apart")


def _told_apart(found: Sequence[tuple[str, Crystal]]) -> dict[str, Crystal]:
    """Polymorphs are named by space group and then, if they must be, by order."""
    counts = Counter(name for name, _ in found)
    crystals: dict[str, Crystal] = {}
    for name, crystal in found:
        name = base = f"{name}-sg{crystal.space_group}" if counts[name] > 1 else name
        number = 1
        while name in crystals:
            number += 1
            name = f"{base}-{number}"
        crystals[name] = crystal
    return crystals
