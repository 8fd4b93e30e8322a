"""Oxygen on elemental slabs: extxyz frames of a slab, the slab with one O, and the O atom."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import download, inputs, store
from pytest_cleavage.data.dataset import Contents, Dataset, Row, Term
from pytest_cleavage.data.hubbard import U_METALS

WARFORD = "warford"
REMOTE = download.Remote(
    "elemental_slab_oxygen_adsorption_pbe.zip",
    "https://raw.githubusercontent.com/joehart2001/mlipx/ce31c85f760b2e991be5823a0d308b3921bf126d"
    "/benchmark_data/elemental_slab_oxygen_adsorption_pbe.zip",
    "cde2314cb1fc607cab520329ee1ac620a465d84637a31a5a5caef57d44716326",
    "PBE adsorption energies by Warford, Thiemann and Csányi, from an MIT-licensed repository.\n"
    "Please cite arXiv:2601.21056 and, for the slabs, Tran et al., Sci. Data 3, 160080.",
)
#: A checksum of the authors' adsorption energies, by which any copy of their set is known.
_WARFORD_ENERGIES = "ff699c17e0b14a97467b937e5c07e6ed8db77a436672d572d3162bae6c1d554f"


class _Calculation(NamedTuple):
    structure: Structure
    energy: float
    file: str
    where: str


def open_set(location: str) -> Dataset:
    path = download.fetch(REMOTE) if location == WARFORD else Path(location)
    key = inputs.fingerprint(path, inputs.XYZ)
    rows = _rows(path)
    energies = files.checksum([(row.id, round(row.reference, 4)) for row in rows])
    name = WARFORD if energies == _WARFORD_ENERGIES else inputs.stem(path)
    return store.convert_once(name, ["adsorption", key], lambda: Contents(rows))


def _rows(path: Path) -> list[Row]:
    # Frames are told apart by what they hold, since the authors' labels are wrong on bare slabs.
    atoms: list[_Calculation] = []
    slabs: dict[str, tuple[list[_Calculation], list[_Calculation]]] = defaultdict(lambda: ([], []))
    for found in _calculations(path):
        oxygens = np.count_nonzero(found.structure.numbers == atomic_numbers["O"])
        others = found.structure.elements - {"O"}
        if oxygens > 1 or len(others) > 1:
            raise CleavageError(
                f"{found.where}: {found.structure.atoms().get_chemical_formula()} is not a slab "
                "of one element, such a slab with one O, or one O atom."
            )
        (slabs[others.pop()][oxygens] if others else atoms).append(found)
    if not slabs:
        raise CleavageError(f"{path} holds no slabs.")
    rows = []
    for element, (bare, covered) in sorted(slabs.items()):
        slab = _only(bare, f"bare {element} slab", path)
        both = _only(covered, f"{element} slab with O", path)
        atom = _only([a for a in atoms if a.file == both.file] or atoms, "lone O atom", path)
        same_cell = np.allclose(both.structure.cell, slab.structure.cell, atol=1e-3)
        if len(both.structure) != len(slab.structure) + 1 or not same_cell:
            raise CleavageError(
                f"{both.where}: its cell or its number of {element} atoms is not that of the "
                f"bare slab ({slab.where})."
            )
        terms = [Term(both.structure, 1), Term(slab.structure, -1), Term(atom.structure, -1)]
        reference = both.energy - slab.energy - atom.energy
        rows.append(Row(element, element, terms, reference, {"u": element in U_METALS}))
    return rows


def _only(found: list[_Calculation], what: str, path: Path) -> _Calculation:
    if not found:
        raise CleavageError(
            f"{path} has no {what}. Each element needs its slab with and without O."
        )
    for other in found:
        if (other.structure, other.energy) != (found[0].structure, found[0].energy):
            raise CleavageError(
                f"{other.where}: a second {what}, which differs from {found[0].where}. Keep one."
            )
    return found[0]


def _calculations(path: Path) -> Iterator[_Calculation]:
    from pytest_cleavage.data import loose  # Slow to import, and every run lists the suites.

    # One object for each structure, so that the O atom is stored once however the files are cut.
    known: dict[object, Structure] = {}
    for frame in loose.read(inputs.files(path, inputs.XYZ)):
        if frame.energy is None:
            raise CleavageError(f"{frame.where}: it has no ref_energy or energy that is finite.")
        structure = known.setdefault(frame.structure.to_bytes(), frame.structure)
        yield _Calculation(structure, frame.energy, frame.file, frame.where)
