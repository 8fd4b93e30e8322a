"""The audit: a few structures go to the real calculator as stored, with forces and stress.

The fast path skips part of the makers' code, and in a model's repository that code is under test.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.data.rattled import Rattled, rock_salt
from pytest_cleavage.engine import audit_subset, probes
from pytest_cleavage.engine.batching import Answer

#: A bulk cell's energy is weighed as it would be in a slab this thick, in Å.
_SLAB_THICKNESS = 10.0
#: In eV/Å: a twentieth of the force at which a relaxation ends.
_SAME_FORCE = 5e-4
_FEW_ELEMENTS = 20


@dataclass(frozen=True)
class Audited:
    """What the calculator gave for one structure."""

    #: The id of its row, or None for a rattled crystal.
    row: str | None
    elements: list[str]
    energy_per_atom: float | None = None  # eV
    forces: list[list[float]] | None = None  # eV/Å
    stress: list[float] | None = None  # eV/Å³
    #: Why there is no energy.
    problem: str | None = None
    #: Which of `forces` and `stress` came with NaN or infinity, and so are not kept.
    not_finite: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Audit:
    structures: dict[str, Audited] = field(default_factory=dict)
    #: What the calculator said when it gave no forces or no stress.
    why_missing: str = ""
    #: Where the fast path differed from the calculator, if it was tried and did.
    disagreement: str = ""
    #: Whether there was a fast path to try.
    compared: bool = True
    #: Only in files of 0.2.0: the relative errors of `forces` and `stress` as derivatives.
    gradients: dict[str, float] = field(default_factory=dict)

    @property
    def elements(self) -> set[str]:
        """Those of the structures that got an energy."""
        return {e for each in self.structures.values() if not each.problem for e in each.elements}

    def has(self, quantity: str) -> bool:
        return any(getattr(each, quantity) not in (None, []) for each in self.structures.values())


class Item(NamedTuple):
    """A structure to audit."""

    name: str
    structure: Structure
    #: Its row and its place among the stored structures, if it is of the data set.
    chosen: audit_subset.Chosen | None
    is_bulk: bool
    reference_forces: np.ndarray | None = None


def items(
    dataset: Dataset,
    rattled: Mapping[str, Rattled],
    known: frozenset[str] | None,
    also: Collection[str] = (),
) -> list[Item]:
    """`also` names more of the set's structures, such as those that a baseline audited."""
    found = [_item(dataset, chosen) for chosen in audit_subset.choose(dataset, known)]
    wanted = set(also).difference((item.name for item in found), rattled)
    ids = [*wanted, *(name.rpartition(" (")[0] for name in wanted)]
    for row in np.flatnonzero(np.isin(dataset.table["id"], ids)).tolist() if ids else ():
        own = (_item(dataset, audit_subset.Chosen(row, place)) for place, _ in dataset.terms(row))
        found += [item for item in own if item.name in wanted]
    found += [Item(name, each.structure, None, True, each.forces) for name, each in rattled.items()]
    found = [item for item in found if known is None or item.structure.elements <= known]
    return found + list(_for_the_rest(found, known or frozenset()))


def _for_the_rest(found: Sequence[Item], known: frozenset[str]) -> Iterator[Item]:
    """A model of a few elements gets a crystal for each that the set never has with its others."""
    held = {symbol for item in found for symbol in item.structure.elements}
    for symbol in sorted(known - held) if held and len(known) <= _FEW_ELEMENTS else ():
        crystal = rock_salt(symbol, min(held))
        yield Item(f"{symbol} (with {min(held)})", crystal, None, True)


def reference_forces(audited: Iterable[Item]) -> dict[str, list[list[float]]]:
    found = ((item.name, item.reference_forces) for item in audited)
    return {name: forces.tolist() for name, forces in found if forces is not None}


def changed_items(
    dataset: Dataset, known: frozenset[str] | None, audited: Iterable[Item]
) -> list[Item]:
    """More structures on which to check the cell shortcuts. They are no part of the record."""
    places = {item.chosen.place for item in audited if item.chosen}
    changed = audit_subset.changed(dataset, known)
    return [_item(dataset, chosen) for chosen in changed if chosen.place not in places]


def _item(dataset: Dataset, chosen: audit_subset.Chosen) -> Item:
    name, is_bulk = str(dataset.table["id"][chosen.row]), bool(dataset.is_bulk[chosen.place])
    if term := [index for index, _ in dataset.terms(chosen.row)].index(chosen.place):
        name += " (bulk)" if is_bulk else f" (term {term + 1})"
    forces = None if term else dataset.reference_forces(chosen.row)
    return Item(name, dataset.stored[chosen.place], chosen, is_bulk, forces)


def record(item: Item, answer: Answer, row: str | None) -> Audited:
    elements = sorted(item.structure.elements)
    if answer.problem:
        return Audited(row, elements, problem=answer.problem)
    given = {"forces": answer.forces, "stress": answer.stress}
    arrays = {name: np.array(values) for name, values in given.items() if values is not None}
    finite = {name: array for name, array in arrays.items() if (abs(array) < 1e100).all()}
    return Audited(
        row,
        elements,
        round(answer.energy / len(item.structure), 7),
        (finite["forces"].round(5) + 0).tolist() if "forces" in finite else None,
        (finite["stress"].round(6) + 0).tolist() if "stress" in finite else None,
        not_finite=sorted(arrays.keys() - finite.keys()),
    )


def disagreement(
    audited: Sequence[Item], plain: Iterable[Answer], fast: Iterable[Answer], rounding: float
) -> str:
    """Where the fast path's energies are not the calculator's, if anywhere."""
    found = []
    for item, answer, (energy, _, problem, *_) in zip(audited, plain, fast, strict=True):
        if np.isnan([answer.energy, energy]).sum() == 1:
            why = answer.problem or problem
            found.append((np.inf, f"only one of them gives an energy for {item.name}: {why}"))
        elif not answer.problem:
            structure = item.structure
            area = structure.volume / _SLAB_THICKNESS if item.is_bulk else structure.smallest_face
            deviation = (abs(energy - answer.energy) - rounding * abs(energy)) * 500 / area
            if deviation > probes.TOLERANCE:
                found.append((deviation, f"{item.name} is off by {deviation:.3g} meV/Å²"))
    if not found:
        return ""
    count = f"{len(found)} of {len(audited)} audited structures"
    return f"the fast path differs from the calculator on {count} ({max(found)[1]})"


def force_disagreement(
    audited: Sequence[Item], plain: Iterable[Answer], fast: Iterable[Answer], rounding: float
) -> str:
    """Where the batched pass that relaxes does not give the calculator's energy and forces."""
    plain, fast = list(plain), list(fast)
    for item, ours, theirs in zip(audited, fast, plain, strict=True):
        if ours.forces and theirs.forces:
            apart = abs(np.subtract(ours.forces, theirs.forces)).max()
            if apart > _SAME_FORCE * (1 + np.abs(theirs.forces).max()):
                off = f"{item.name} is off by {apart:.3g} eV/Å"
                return f"the batched forces differ from the calculator's ({off})"
    return disagreement(audited, plain, fast, rounding)
