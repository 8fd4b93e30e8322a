"""Did one material or element break, whatever the average did?

A retraining moves everything a little, so each change is held against the others'. How the figures
here were set is in docs/detection.md.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding, Status
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import rattled
from pytest_cleavage.engine.audit import Audited
from pytest_cleavage.suites.change import Change, seed_allowance
from pytest_cleavage.suites.cleavage.accuracy import quantity

#: The least bound of each check: in % of a material's size, in eV an atom, and in % of the forces.
FLOORS = {"material": 14.0, "bulk_energy": 0.3, "force_change": 80.0}
#: The bounds grow to this many times the others' median change.
_TIMES_TYPICAL = {"material": 9, "bulk_energy": 7, "force_change": 9}
#: The bound on the energy of an element that training sets hardly hold is this many times as wide.
_IF_SCARCE = 2.3

#: Added to a reference in meV/Å², and to forces in eV/Å, so that a share of nothing is not huge.
_SIZE_OFFSET, _FORCE_OFFSET = 10.0, 0.2
#: In eV/Å: smaller forces are symmetry's zero.
_LEAST_FORCE = 0.005
#: A median movement in % above which the model was trained anew, rather than a little further.
_TRAINED_ANEW = 3.0
#: In eV an atom: the least bound for a model trained anew, and the bound on the median change.
_BULK_JUMP = 0.5
#: By how much a slab's error must grow, in %, to be a new outlier; and to fail in any case.
_OUTLIER_GROWTH, _GROSS_GROWTH = 25.0, 60.0
#: A material that moved far is excused if its error is now under this %, or a third of what it was.
_MENDED = 10.0
_UNSETTLED = {"Po", "At", "Rn", "Fr", "Ra", "Yb"}
_SCARCE = _UNSETTLED - {"Yb"} | {"He", "Ne", "Ar", "Kr", "Xe"}


class _Move(NamedTuple):
    subject: str
    #: In the check's unit.
    size: float
    bound: float
    text: str


def regressions(change: Change) -> Iterator[Finding]:
    sizes = by_material(change.table, abs(change.table["reference"])) + _SIZE_OFFSET
    residuals = change.new - _common_factor(change) * change.old
    movement = 100 * by_material(change.table, residuals**2) ** 0.5 / sizes
    anew = bool(np.median(movement) > _TRAINED_ANEW)
    yield from _finding(
        "material",
        "a material broke",
        [*_grown_errors(change, movement), *_far_movers(change, movement, sizes, anew)],
    )
    yield from _finding("bulk_energy", "bulk energies jumped", _bulk_jumps(change, anew))
    yield from _finding(
        "force_change", "forces changed far more than others", _forces(change, anew)
    )


def _finding(what: str, heading: str, moves: Iterable[_Move]) -> Iterator[Finding]:
    """One finding for a check, about the move that is furthest past its bound or nearest to it."""
    ranked = sorted(moves, key=lambda move: -move.size / max(move.bound, 1e-12))
    if not ranked:
        return
    worst = ranked[0]
    failed: dict[str, str] = {}
    for move in ranked:
        if move.size > move.bound:
            failed.setdefault(move.subject, move.text)
    message = f"{what} is within its bounds; the nearest is {worst.text}"
    if failed:
        lines = [f"{what}: {heading}", *list(failed.values())[:3]]
        lines += [f"also {some(list(failed)[3:], 8)}"] if len(failed) > 3 else []
        message = "\n  ".join(lines)
    status: Status = "failed" if failed else "passed"
    # The sizes are shares or differences, so there is no `old`.
    yield Finding(what, status, message, worst.subject, new=worst.size, bound=worst.bound)


def _bounds(
    change: Change, what: str, typical: np.ndarray | float, seeds: np.ndarray, floor: float = 0
) -> np.ndarray:
    """`typical` is the others' median change, and `seeds` what a new seed may differ by."""
    if what in change.given:
        return np.full(len(seeds), change.given[what])
    return np.maximum(np.maximum(max(FLOORS[what], floor), _TIMES_TYPICAL[what] * typical), seeds)


def _common_factor(change: Change) -> float:
    """What all the values were multiplied by. The metrics judge that part of a change."""
    old, new = (by_material(change.table, values) for values in (change.old, change.new))
    return float(np.median(new[old != 0] / old[old != 0])) if len(old) > 2 and old.any() else 1.0


def _far_movers(
    change: Change, movement: np.ndarray, sizes: np.ndarray, anew: bool
) -> Iterator[_Move]:
    """By movement and not by error: a wiped element may by chance land nearer to DFT."""
    table, typical = change.table, _median_of_others(movement)
    seeds = 100 * by_material(table, seed_allowance(change.olds) ** 2) ** 0.5 / sizes
    bounds = _bounds(change, "material", typical, seeds)
    before, after = (
        100 * by_material(table, abs(values - table["reference"])) / sizes
        for values in (change.old, change.new)
    )
    mended = after < (before if anew else np.minimum(before, np.maximum(before / 3, _MENDED)))
    ratios = np.where(mended, 0, movement / np.maximum(bounds, 1e-12))
    moves = abs(change.new - change.old)
    for index in {int(ratios.argmax()), *np.flatnonzero(ratios > 1).tolist()}:
        rows = table.groups[index]
        row = rows[moves[rows].argmax()]
        size = 0.0 if mended[index] else movement[index]
        text = (
            f"{table['group'][row]} moved by {size:.0f}%, and the others by {typical[index]:.1f}%: "
            f"{_slab(change, row)}"
        )
        yield _Move(str(table["group"][row]), size, bounds[index], text)


def _grown_errors(change: Change, movement: np.ndarray) -> Iterator[_Move]:
    """New negative energies and outliers, and gross errors, which need no others to stand out."""
    if "material" in change.given:
        return
    table, reference = change.table, change.table["reference"]
    sizes = abs(reference) + _SIZE_OFFSET
    before, after = abs(change.olds - reference), abs(change.new - reference)
    growth = 100 * (after - before.mean(axis=0)) / sizes
    outlier = (after > abs(reference)) & (before <= abs(reference)).all(axis=0)
    typical = _median_of_others(movement)[table.group_numbers]
    if_outlier = np.clip(4 * typical, _OUTLIER_GROWTH, _GROSS_GROWTH)
    bounds = np.maximum(
        np.where(outlier, if_outlier, _GROSS_GROWTH),
        100 * seed_allowance(change.olds) / sizes,
    )
    for row in np.flatnonzero(growth > bounds).tolist():
        kind = "is now an outlier" if outlier[row] else "is far further from its reference"
        if change.new[row] < 0 < reference[row]:
            kind = f"has a negative {quantity(table)}"
        material = str(table["group"][row])
        yield _Move(material, growth[row], bounds[row], f"{material} {kind}: {_slab(change, row)}")


def _bulk_jumps(change: Change, anew: bool) -> Iterator[_Move]:
    sides = change.bulk_energies
    materials = [name for name in sides[0] if all(name in side for side in sides)] if sides else []
    if not materials:
        return
    extra = {
        name: each
        for name, each in _audited(change).items()
        if each[0].row is None
        if not (anew and rattled.element(name) in _UNSETTLED)
    }
    values = np.array(
        [[side[name] for side in sides] for name in materials]
        + [[side.energy_per_atom for side in each] for each in extra.values()]
    ).T
    old, new = values[1:].mean(axis=0), values[0]
    moves = abs(new - old)
    typical = float(np.median(moves[: len(materials)]))
    if typical > _BULK_JUMP:  # Nearly all of them jumped, as when reference energies are lost.
        typical = 0.0
    seeds, floor = seed_allowance(values[1:]), _BULK_JUMP if anew else 0
    bounds = _bounds(change, "bulk_energy", typical, seeds, floor)
    if "bulk_energy" not in change.given:
        scarce = np.zeros(len(old), bool)
        scarce[len(materials) :] = [rattled.element(n) in _SCARCE for n in extra]
        # With no reference energy to rest on, all of such an energy follows the common factor.
        followed = abs((_common_factor(change) - 1) * old)
        bounds = np.where(scarce, np.maximum(_IF_SCARCE * bounds, bounds + followed), bounds)
    for name, was, now, bound in zip([*materials, *extra], old, new, bounds, strict=True):
        text = f"{name} went from {was:.2f} to {now:.2f} eV an atom"
        yield _Move(name, abs(now - was), bound, text)


def _forces(change: Change, anew: bool) -> Iterator[_Move]:
    found = {}
    for name, sides in _audited(change).items():
        if all(side.forces is not None for side in sides):
            found[name] = np.array([side.forces for side in sides])
    if not found:
        return
    olds = {name: forces[1:].mean(axis=0) for name, forces in found.items()}
    sizes = np.array([_rms(old) + _FORCE_OFFSET for old in olds.values()]) / 100
    moves = np.array([_rms(found[name][0] - olds[name]) for name in found]) / sizes
    seeds = np.array([_rms(seed_allowance(forces[1:])) for forces in found.values()]) / sizes
    # Symmetry leaves some structures with no force, and so with no change.
    with_forces = np.array([_rms(old) > _LEAST_FORCE for old in olds.values()])
    typical = float(np.median(moves[with_forces])) if with_forces.sum() > 2 else 0.0
    bounds = _bounds(change, "force_change", typical, seeds)
    for (name, old), move, bound, moved in zip(
        olds.items(), moves, bounds, with_forces, strict=True
    ):
        new, subject = found[name][0], name.partition("/")[0]
        reference = change.reference_forces.get(name)
        if moved and _rms(new) < _rms(old) / 1000 and "force_change" not in change.given:
            yield _Move(subject, 100.0, 99.9, f"{name} has no forces at all any more")
        elif reference is None and anew and "force_change" not in change.given:
            yield _Move(
                subject, 0.0, bound, f"{name}, which has no reference to tell a gain from a loss"
            )
        elif reference is None or _rms(new - reference) > _rms(old - reference):
            text = f"{name} by {_rms(new - old):.2f} eV/Å, where they were {_rms(old):.2f}"
            yield _Move(subject, move, bound, text)
        else:
            yield _Move(subject, 0.0, bound, f"{name}, whose forces are nearer to the reference")


def _audited(change: Change) -> dict[str, list[Audited]]:
    """The structures that the run and every seed have an energy for, the run's answer first."""
    if not (change.audits and all(change.audits)):
        return {}
    sides = [audit.structures for audit in change.audits if audit]
    return {
        name: [side[name] for side in sides]
        for name in sides[0]
        if all(name in side and not side[name].problem for side in sides)
    }


def _slab(change: Change, row: int) -> str:
    values = f"{change.old[row]:.1f} to {change.new[row]:.1f} meV/Å²"
    truth = f"{change.table.reference_name} {change.table['reference'][row]:.1f}"
    return f"{change.table.ids[row]} went from {values} ({truth})"


def by_material(table: Table, values: np.ndarray) -> np.ndarray:
    """The mean over each material's slabs."""
    return np.add.reduceat(values, table.starts) / np.diff(table.starts, append=len(table))


def _median_of_others(values: np.ndarray) -> np.ndarray:
    """In a small set, the one that broke must not set its own bound."""
    if len(values) > 20 or len(values) == 1:
        return np.full(len(values), np.median(values))
    return np.array([np.median(np.delete(values, index)) for index in range(len(values))])


def _rms(forces: np.ndarray) -> float:
    return float(np.sqrt((forces**2).sum(axis=1).mean()))
