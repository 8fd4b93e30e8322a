"""Bulk crystals from the user's files, checked and named."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
from ase import Atoms
from ase.geometry import minkowski_reduce
from ase.neighborlist import neighbor_list

from pytest_cleavage.build import cif, fixed_atoms
from pytest_cleavage.build.cut import MOST_SLAB_ATOMS, Crystal
from pytest_cleavage.build.results import say
from pytest_cleavage.core import reduce
from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import extras, inputs, loose, values, xyz

CLOSEST_ATOMS = 0.5  # Å
WIDEST_GAP = 8.0  # Å
#: The names of the atoms' magnetic moments. The first that a file has is used.
_MOMENTS = ("magmoms", "magmom", "initial_magmoms")


class Entry(NamedTuple):
    where: str
    name: str | None
    structure: Structure
    #: In Å: how far the file's few decimals may have moved an atom from where another's implies.
    rounding: float = 0
    moments: np.ndarray | None = None
    #: The slab that it is the bulk of, in a data set.
    slab: Structure | None = None
    #: The names of what else the file holds that could change a number.
    unused: Sequence[str] = ()


def read(paths: Sequence[str], symprec: float, only: Sequence[str] = ()) -> dict[str, Crystal]:
    """Crystals by unique name. One that is given twice is kept once."""
    found: list[tuple[str, Crystal]] = []
    for path in paths:
        for entry in _entries(inputs.EMBEDDED.get(path, Path(path))):
            crystal = _crystal(entry, symprec)
            name = unicodedata.normalize("NFC", entry.name or crystal.formula)
            name = re.sub(r"[^\w.+()-]+", "_", name)[:80]
            others = (other for known, other in found if known == name)
            if not any(reduce.same_crystal(o.primitive, crystal.primitive) for o in others):
                found.append((name, crystal))
    crystals = told_apart(found)
    if len(rattled := [name for name, each in crystals.items() if each.space_group == 1]) > 2:
        say(
            f"{len(rattled)} of these have no symmetry, like the rattled frames of a training set. "
            "`pytest-cleavage init --training-set` finds the few crystals behind such frames."
        )
    for name in only:
        if name not in crystals:
            raise CleavageError(f"--only: there is no material {name!r}. {nearest(name, crystals)}")
    return {name: crystal for name, crystal in crystals.items() if name in only or not only}


def _crystal(entry: Entry, symprec: float) -> Crystal:
    try:
        _check(entry.structure)
        crystal = Crystal.of(entry.structure, max(symprec, entry.rounding), entry.moments)
    except ValueError as error:
        raise CleavageError(f"{entry.where} is not a bulk crystal: {error}.") from error
    unused, source = list(entry.unused), entry.slab or entry.structure
    if source.fixed is not None:
        crystal = replace(crystal, fixes=fixed_atoms.rule_of(source, bool(entry.slab)))
        if not crystal.fixes:
            unused.append("fixed atoms, as they are not some of its elements or of a slab's layers")
    if unused:
        say(f"In {entry.where}, but not used: {', '.join(unused)}.")
    return crystal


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
        yield _ase_entry(where, atoms)


def _ase_entry(where: str, atoms: Atoms) -> Entry:
    given = {**getattr(atoms.calc, "results", {}), **atoms.arrays}
    moments = next((given[name] for name in _MOMENTS if np.any(given.get(name))), None)
    unused = ["charges"] if atoms.get_initial_charges().any() else []
    unused += [type(c).__name__ for c in atoms.constraints if not isinstance(c, loose.FIXING)]
    structure = replace(Structure.of(atoms), fixed=loose.fixed_in(atoms))
    return Entry(where, None, structure, moments=moments, unused=unused)


def _cif_entries(path: Path) -> Iterator[Entry]:
    if not path.is_file():
        raise CleavageError(f"There is no file {path}.")
    try:
        with inputs.open_text(path) as text:
            text.reconfigure(errors="replace")  # type: ignore[attr-defined]  # Authors' names.
            blocks = cif.blocks(content := text.read())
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
        unused = ["magnetic moments"] if "_atom_site_moment" in content else []
        yield Entry(where, None, structure, 2 * cif.rounding(block) * longest, unused=unused)


def _xyz_entries(path: Path) -> Iterator[Entry]:
    """Every frame or, of a data set, the first bulk cell of each material."""
    with inputs.open_text(path) as text:
        frames = xyz.frames(str(path), text, MOST_SLAB_ATOMS)
        materials = set()
        empty = True
        for frame in frames:
            empty = False
            name, slab = frame.info.get("mpid"), None
            if name and "miller" in frame.info:
                slab, frame = frame, next(frames, frame)
                if name in materials:
                    continue
                materials.add(name)
            try:
                yield _xyz_entry(frame, name, slab)
            except ValueError as error:
                raise CleavageError(f"{frame.where} is not a bulk crystal: {error}.") from error
    if empty:
        raise CleavageError(f"{path} is empty.")


def _xyz_entry(frame: xyz.Frame, name: str | None, slab: xyz.Frame | None) -> Entry:
    if not all(frame.pbc):
        raise ValueError("it is not periodic in 3D")
    given = values.structure(frame, "crystal")
    columns = (xyz.floats(given.columns[key]()) for key in _MOMENTS if key in given.columns)
    moments = next((column for column in columns if column.any()), None)
    if moments is not None and moments.size == len(given.structure):
        moments = moments.ravel()
    used = {*_MOMENTS, *extras.MASKS, *extras.FORCES}
    unused = list(extras.unused(given.keys, given.columns, used))
    of_slab = extras.with_fixed(values.structure(slab, "slab")) if slab else None
    return Entry(frame.where, name, extras.with_fixed(given), 0, moments, of_slab, unused)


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


def told_apart(found: Sequence[tuple[str, Crystal]]) -> dict[str, Crystal]:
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
