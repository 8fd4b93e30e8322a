"""The same structure, told otherwise, must get the same answer."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from ase import Atoms

from pytest_cleavage.contract import structures
from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.contract.subject import Answer, Subject

# A turn about no axis of symmetry: the rotation of the quaternion (1, 2, 3, 4).
ROTATION = np.array([[-20, 4, 22], [20, -10, 20], [10, 28, 4]]) / 30
#: Not its own inverse, so that undoing it the wrong way round shows.
ORDER = [2, 0, 3, 1]
#: In cell vectors, for each atom.
JOURNEYS = np.array([[0, 0, 0], [4, 0, -1], [-2, -5, 0], [0, 1, 6]])


def other_cells(subject: Subject) -> Iterator[Outcome]:
    crystal = structures.rattled("covalent", subject.elements)
    cell, first = crystal.cell.array, subject.ask(crystal)

    def told(positions: np.ndarray = crystal.positions, cell: np.ndarray = cell) -> Atoms:
        return Atoms(crystal.numbers, positions, cell=cell, pbc=True)

    def wrapped(atoms: Atoms) -> Atoms:
        atoms.wrap()
        return atoms

    turned = _derived(
        first, forces=lambda f: f @ ROTATION, stress=lambda s: ROTATION.T @ s @ ROTATION
    )
    from_corner = crystal.positions - crystal.positions[0]
    labelled = told()
    labelled.set_tags([1, 0, 2, 1])
    labelled.set_momenta(JOURNEYS)
    cases = {
        "with atoms outside the cell": (told(crystal.positions + JOURNEYS @ cell), first),
        "shifted and wrapped": (wrapped(told(crystal.positions + [2.3, -1.7, 3.1])), first),
        "with an atom a hair outside the cell's corner": (
            told(from_corner - 1e-18 * cell.sum(0)),
            first,
        ),
        "in a left-handed cell": (told(cell=cell[[1, 0, 2]]), first),
        "in a skewed cell": (wrapped(told(cell=[[1, 0, 0], [1, 1, 0], [-1, 2, 1]] @ cell)), first),
        "with the atoms in another order": (
            crystal[ORDER],
            _derived(first, forces=lambda f: f[ORDER]),
        ),
        "rotated": (told(crystal.positions @ ROTATION, cell @ ROTATION), turned),
        "with tags and momenta": (labelled, first),
        "in a supercell": (
            crystal.repeat((1, 1, 3)),
            _derived(first, energy=lambda e: 3 * e, forces=lambda f: np.tile(f, (3, 1))),
        ),
    }
    for case, (atoms, wanted) in cases.items():
        yield from subject.compare("invariance", case, subject.ask(atoms), wanted)
    # Bonds in a line or along an axis are where angles and local frames are singular.
    ideal = subject.ask(structures.ideal("ionic", subject.elements))
    wanted = _derived(ideal, stress=lambda s: np.trace(s) / 3 * np.eye(3))
    if "forces" in ideal.values:
        wanted.values["forces"] = np.zeros((2, 3))
    yield from subject.compare("invariance", "in a cubic crystal", ideal, wanted)


def open_axes(subject: Subject) -> Iterator[Outcome]:
    """An open axis is the same as a periodic one with enough vacuum, whatever its cell vector."""
    crystal = structures.rattled("covalent", subject.elements)
    for periodic in list(itertools.product((True, False), repeat=3))[1:]:
        padded = subject.ask(structures.with_vacuum(crystal, periodic))
        cells = {
            "a short cell vector": crystal.cell.array,
            "no cell vector": crystal.cell.array * np.array(periodic)[:, None],
        }
        if periodic in ((True, True, False), (False, False, False)):  # As ASE builds them.
            cells["vacuum"] = padded.atoms.cell.array
        # Along an open axis, atoms may lie on both sides of the cell's face.
        positions = crystal.positions - crystal.cell[np.invert(periodic)].sum(axis=0) / 3
        for kind, cell in cells.items():
            atoms = Atoms(crystal.numbers, positions, cell=cell, pbc=periodic)
            ratio = padded.atoms.cell.volume / (atoms.cell.volume or 1)
            wanted = _derived(padded, stress=lambda s, r=ratio: r * s)
            case = f"with pbc {''.join('FT'[axis] for axis in periodic)} and {kind}"
            yield from subject.compare("invariance", case, subject.ask(atoms), wanted)


def _derived(answer: Answer, **changes: Callable[..., np.ndarray]) -> Answer:
    values = {name: changes.get(name, np.array)(value) for name, value in answer.values.items()}
    return Answer(answer.atoms, values, answer.problems)
