"""With new weights, no one material, slab, force or bulk energy may be much worse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.cleavage.accuracy import UNIT, ape
from pytest_cleavage.suites.cleavage.breakdowns import breakdowns
from pytest_cleavage.suites.watch import Watch, figure, share

#: The bulk's is in eV an atom, and the others are in % of a size.
TOLERANCES = {"material": 25.0, "slab": 60.0, "bulk_energy": 0.75, "force_change": 100.0}
#: In points, and the number of slabs below which an element's MAPE is too noisy to gate.
ELEMENT_MAPE, FEWEST_SLABS = 2.0, 100
#: Added to a reference in meV/Å², and to forces in eV/Å, so that a share of nothing is not huge.
SIZE_OFFSET, _FORCE_OFFSET = 10.0, 0.2
#: Forces with no reference may move this many times as far as an error may grow.
_WITHOUT_REFERENCE = 1.3


def watches(change: Change) -> Iterator[Watch]:
    # A tolerance on materials that the user widens takes their slabs with it.
    times = max(change.given.get("material", 0) / TOLERANCES["material"], 1)
    tolerances = TOLERANCES | {"slab": times * TOLERANCES["slab"]} | dict(change.given)
    yield from _elements(change)
    yield from _errors(change, tolerances)
    yield from _bulks(change, tolerances["bulk_energy"])
    yield from _forces(change, tolerances["force_change"] / 100)


def common_elements(table: Table) -> dict[str, np.ndarray]:
    masks = breakdowns(table)["element"]
    return {symbol: mask for symbol, mask in masks.items() if mask.sum() >= FEWEST_SLABS}


def _elements(change: Change) -> Iterator[Watch]:
    if masks := common_elements(change.table):
        percents = ape(change.table, np.vstack([change.new, change.olds]))
        new, *olds = np.transpose([percents[:, mask].mean(axis=1) for mask in masks.values()])
        shares = [share(int(mask.sum())) for mask in masks.values()]
        allowed = np.maximum(shares * np.mean(olds, axis=0), ELEMENT_MAPE)
        allowed[:] = change.given.get("element_mape", allowed)
        shown = figure("the MAPE of {}", "%", 1)
        yield Watch("element_mape", shown, list(masks), new, np.array(olds), allowed)


def _errors(change: Change, tolerances: dict[str, float]) -> Iterator[Watch]:
    table, reference = change.table, change.table["reference"]
    new, olds = abs(change.new - reference), abs(change.olds - reference)
    sizes = (abs(reference) + SIZE_OFFSET) / 100
    elements = [text.split() for text in table["elements"][table.starts].tolist()]
    yield Watch(
        "material",
        figure("the mean error of {}", UNIT, 1),
        table["group"][table.starts].tolist(),
        by_material(table, new),
        by_material(table, olds),
        by_material(table, tolerances["material"] * sizes),
        elements,
    )
    of_slabs = [elements[material] for material in table.group_numbers.tolist()]
    shown = figure("the error of {}", UNIT, 1)
    yield Watch("slab", shown, table.ids, new, olds, tolerances["slab"] * sizes, of_slabs)


def _bulks(change: Change, tolerance: float) -> Iterator[Watch]:
    table, sides = change.table, change.bulk_energies
    names, texts = (table[column][table.starts].tolist() for column in ("group", "elements"))
    found = {
        name: ([side[name] for side in sides], text.split())
        for name, text in zip(names, texts, strict=True)
        if sides and all(name in side for side in sides)
    }
    for name, answers in change.audited.items():
        if answers[0].row is None:
            own = [answer.energy_per_atom or 0.0 for answer in answers]
            found[_crystal_name(name)] = own, answers[0].elements
    if found:
        energies, elements = zip(*found.values(), strict=True)
        new, *olds = np.transpose(energies)
        shown, allowed = figure("the energy of {}", "eV an atom"), np.full(len(new), tolerance)
        yield Watch("bulk_energy", shown, list(found), new, np.array(olds), allowed, elements, True)


def _forces(change: Change, tolerance: float) -> Iterator[Watch]:
    found: dict[bool, list[tuple[str, list[str], np.ndarray, float]]] = {True: [], False: []}
    for name, answers in change.audited.items():
        if all(answer.forces is not None for answer in answers):
            forces = np.array([answer.forces for answer in answers])
            has_reference = name in change.reference_forces
            aim = np.array(change.reference_forces.get(name, forces[1:].mean(axis=0)))
            size = (_rms(aim) + _FORCE_OFFSET) * (1 if has_reference else _WITHOUT_REFERENCE)
            subject = name if answers[0].row else _crystal_name(name)
            found[has_reference].append((subject, answers[0].elements, _rms(forces - aim), size))
    labels = {True: "the force error of {}", False: "the distance from the baseline's forces on {}"}
    for has_reference, rows in found.items():
        if rows:
            names, elements, errors, sizes = zip(*rows, strict=True)
            (new, *olds), shown = np.transpose(errors), figure(labels[has_reference], "eV/Å")
            allowed = tolerance * np.array(sizes)
            yield Watch("force_change", shown, names, new, np.array(olds), allowed, elements)


def _crystal_name(name: str) -> str:
    """Of a rattled crystal, so that it is not taken for a material."""
    return name if "(" in name else f"{name} (rattled)"


def by_material(table: Table, values: np.ndarray) -> np.ndarray:
    """The mean over each material's slabs, along the last axis."""
    sums = np.add.reduceat(values, table.starts, axis=-1)
    return sums / np.diff(table.starts, append=len(table))


def _rms(forces: np.ndarray) -> Any:
    return np.sqrt((forces**2).sum(axis=-1).mean(axis=-1))
