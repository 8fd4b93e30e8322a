"""An answer depends on the atoms as they are now, and asking changes nothing."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from ase import Atoms

from pytest_cleavage.contract import structures
from pytest_cleavage.contract.invariance import JOURNEYS
from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.contract.subject import Subject


def _changes(atoms: Atoms) -> Iterator[str]:
    """Make each in turn, in place, and name it."""
    atoms.positions[1] += [0.004, -0.003, 0.002]
    yield "an atom is nudged"
    atoms.positions[2] += [0.7, -0.5, 0.4]
    yield "an atom is moved far"
    atoms.cell[2] *= 0.9
    yield "the cell is changed"
    atoms.numbers[0] = atoms.numbers[1]
    yield "an element is replaced"
    atoms.pbc[2] = False
    yield "an axis is opened"
    atoms.pbc[2] = True
    # As `del` does, which would import SciPy.
    atoms.arrays = {name: array[:-1] for name, array in atoms.arrays.items()}
    yield "an atom is removed"


def memory(subject: Subject) -> Iterator[Outcome]:
    crystal = structures.rattled("covalent", subject.elements)
    # Between two questions, this empties any cache that ASE knows nothing of.
    unlike = structures.close_packed(subject.elements, 1.3)
    atoms = crystal.copy()
    first = subject.ask_in_place(atoms, energy=subject.adapter.plain)
    answers = {f"after {change}": subject.ask_in_place(atoms) for change in _changes(atoms)}
    before = crystal
    for case, answer in answers.items():
        subject.ask(unlike)
        fresh = subject.ask(answer.atoms)
        fresh.atoms, before = before, answer.atoms
        yield from subject.compare("state", case, answer, fresh)
    backwards = subject.ask_in_place(crystal.copy(), ["stress", "forces", "energy"])
    yield from subject.compare("state", "when the stress is asked for first", backwards, first)


def inputs(subject: Subject) -> Iterator[Outcome]:
    """These are the structures that a calculator is tempted to wrap, centre or put in a box."""
    crystal = structures.rattled("covalent", subject.elements)
    slab = structures.with_vacuum(crystal, [True, True, False])
    slab.pbc[2] = False
    slab.positions[:, 2] -= 5
    molecule = Atoms(crystal.numbers, crystal.positions)
    crystal.positions += JOURNEYS @ crystal.cell
    for kind, atoms in {"crystal": crystal, "slab": slab, "molecule": molecule}.items():
        given = subject.ask_in_place(used := atoms.copy(), energy=subject.adapter.plain).atoms
        before, after = _contents(given), _contents(used)
        # Some calculators note their defaults in `info`, which must not hide worse.
        for part, wanted in (("atoms", lambda n: n != "info"), ("info", lambda n: n == "info")):
            changed = [
                f"{name} was {_shown(before, name)}, and is now {_shown(after, name)}"
                for name in filter(wanted, {**before, **after})
                if not np.array_equal(before.get(name, "absent"), after.get(name, "absent"))
            ]
            case = f"leaving a {kind}'s {part} unchanged"
            error = np.inf if changed else 0
            yield Outcome.of("state", case, error, "".join(changed[:1]), [atoms])


def _contents(atoms: Atoms) -> dict[str, Any]:
    found = {"cell": atoms.cell.array, "pbc": atoms.pbc, "info": sorted(atoms.info)}
    return copy.deepcopy({**atoms.arrays, **found})


def _shown(contents: dict[str, Any], name: str) -> str:
    return " ".join(np.array2string(np.array(contents.get(name, "absent")), precision=3).split())
