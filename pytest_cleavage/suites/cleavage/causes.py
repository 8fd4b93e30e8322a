"""Why a cleavage gate failed: which materials and elements, and what kind of change it was."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding
from pytest_cleavage.core.table import Table
from pytest_cleavage.suites import blame, movers
from pytest_cleavage.suites.blame import Blame, Harm
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.cleavage import offsets, stability
from pytest_cleavage.suites.cleavage.accuracy import UNIT, ape
from pytest_cleavage.suites.cleavage.materials import SIZE_OFFSET, TOLERANCES, by_material

_ABSOLUTE = ("mae", "rmse", "r2", "bias", "slope")
_RELATIVE = ("mape", "median_ape", "scaled_mape", "outliers", "element_mape")
#: One factor explains a change if it accounts for this share of its sum of squares.
_ONE_FACTOR = 0.8
#: One thing moved alone if it moved this many times as far as the others.
_ALONE = 4
#: For each material and rattled crystal: its elements, and the most that it used of a bound.
_Evidence = dict[str, tuple[Collection[str], float]]


def explain(
    change: Change, failures: Sequence[Finding], drift: float, harm: Harm | None = None
) -> tuple[Blame, list[str]]:
    """`harm` replaces the one that the failures lead to."""
    checks = {each.what for each in failures}
    table, harm = change.table, harm or _harm(change, failures, drift)
    shares, rows = blame.shares(table, harm), blame.worst_rows(table, harm)
    by = {"drift"} if "drift" in checks else {"material", "slab", *checks & TOLERANCES.keys()}
    evidence = _evidence(change, by)
    broken = [name for name, (_, size) in evidence.items() if size > 1]
    worst = [*broken, *list(shares)[: 0 if checks <= {"drift", *TOLERANCES} else 3]]
    factor, moved = _one_factor(change, drift), offsets.of_a_few(change)
    together = _elements(evidence, worst)
    beside = _beside_the_factor(change, evidence) if factor and not together else []
    elements = [symbol for each in together + beside for symbol in each]
    factor += f"; beyond that, it is worse on {_listed(beside)}" if beside else ""
    jumped = offsets.of_most_elements(change)
    if jumped and (checks == {"bulk_energy"} or (offsets.LOST in jumped and not factor)):
        return Blame(cause=jumped), []
    if checks == {"bulk_energy"} and moved and _is_otherwise_sound(change, moved):
        return Blame(list(moved), cause=offsets.spelled(moved)), []
    has_only_moved = "drift" in checks or checks == {"bulk_energy"}
    verb = "the answers changed" if has_only_moved else "the model is worse"
    worse = int((by_material(table, harm.by_row) > 0).sum())
    count = f"{worse:,} of {len(table.starts):,} materials"
    few = some(broken) if len(broken) <= 3 else ""
    if together and checks & {*_ABSOLUTE, *_RELATIVE} and _share_of(elements, table, harm) < 0.5:
        cause = f"{verb} on {count}; standing out: {_listed(together)}"
    elif together:
        cause = f"{verb} on {_listed(together)}"
    elif few and checks <= {"drift", *TOLERANCES}:
        cause = f"{verb} on {few}"
    else:
        rest = f"; standing out: {few}" if few else ", and no element stands out"
        spread = f"{verb} on {count}{rest}" if worse else ""
        cause, factor = factor or spread, ""
    lines = [line for line in (factor, jumped) if line]
    if shares:
        listed = ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:5])
        lines.append(f"materials to blame, by their share of {harm.total}: {listed}")
    blamed = Blame(elements, list(shares), rows, harm.worsened, cause)
    lines += movers.as_text(table, change.old, change.new, blamed, "slab", UNIT)
    return blamed, [*lines, *_slab_or_bulk(change, movers.places(table, rows[: movers.SHOWN]))]


def _listed(elements: list[list[str]]) -> str:
    return ", ".join(" or ".join(alike) for alike in elements)


def _share_of(elements: Collection[str], table: Table, harm: Harm) -> float:
    held = [not set(text.split()).isdisjoint(elements) for text in table["elements"].tolist()]
    return float(harm.by_row[held].sum() / harm.by_row.sum())


def _evidence(change: Change, checks: Collection[str]) -> _Evidence:
    found: _Evidence = {}
    for watch in (each for each in change.watches if each.what in checks):
        for name, own, share in zip(watch.subjects, watch.elements, watch.shares, strict=True):
            material = name.partition("/")[0]
            found[material] = own, max(share, found.get(material, (own, 0))[1])
    return found


def _elements(evidence: _Evidence, worst: Sequence[str]) -> list[list[str]]:
    """Those that stand out, if they account for most of the `worst` materials."""
    compositions, sizes = zip(*evidence.values(), strict=True)
    held = [set(evidence[name][0]) for name in worst]
    standing_out = blame.elements(compositions, np.array(sizes))
    found = [each for each in standing_out if any(each[0] in own for own in held)]
    explained = sum(any(each[0] in own for each in found) for own in held)
    return found if 2 * explained >= len(held) else []


def _beside_the_factor(change: Change, evidence: _Evidence) -> list[list[str]]:
    """The elements of materials that are far worse than the common factor explains."""
    table, old, new = change.table, change.old, change.new
    left = by_material(table, abs(new - old @ new / (old @ old) * old))
    bounds = (
        by_material(table, abs(table["reference"]) + SIZE_OFFSET) * TOLERANCES["material"] / 100
    )
    names = table["group"][table.starts].tolist()
    beside = {
        name: (evidence[name][0], size if evidence[name][1] > 0 else 0)
        for name, size in zip(names, left / bounds, strict=True)
    }
    return _elements(beside, [name for name, (_, size) in beside.items() if size > 0.5])


def _is_otherwise_sound(change: Change, elements: Collection[str]) -> bool:
    """A reference energy changes no cleavage energy and no force."""
    evidence = _evidence(change, TOLERANCES.keys() - {"bulk_energy"}).values()
    return all(size < 0.5 for own, size in evidence if not set(own).isdisjoint(elements))


def _harm(change: Change, failures: Sequence[Finding], drift: float) -> Harm:
    """By the metric that is furthest past its bound. With none, by what broke or moved."""
    table, old, new = change.table, change.old, change.new
    by_share = sorted(failures, key=lambda each: -each.share_of_bound)
    names = [each.what.partition(":")[0] for each in by_share]
    name = next((name for name in names if name in _ABSOLUTE + _RELATIVE), None)
    if name in _RELATIVE:
        return Harm(ape(table, new) - ape(table, old), "the rise in MAPE")
    if name:
        return Harm(
            abs(new - table["reference"]) - abs(old - table["reference"]), "the rise in MAE"
        )
    if set(names) <= set(stability.KINDS.values()):
        was, now = (stability.outcomes(table, values) for values in (old, new))
        lost = np.zeros(len(table))
        for material, before, after in stability.flips(table, old, new):
            lost[[before, after]] = now[material] < was[material]
        return Harm(lost, "the lost matches", worsened=False)
    if "drift" in names:
        return blame.movement(change, [], drift)
    broken = [name for name, (_, size) in _evidence(change, TOLERANCES).items() if size > 1]
    rise = (ape(table, new) - ape(table, old)).clip(0)
    return Harm(np.where(np.isin(table["group"], broken), rise, 0), "what got worse")


def _one_factor(change: Change, drift: float) -> str:
    old, new = change.old, change.new
    if len(change.table.starts) < 3 or not old.any() or np.median(abs(new - old)) <= drift:
        return ""
    factor = old @ new / (old @ old)
    share = 1 - ((new - factor * old) ** 2).sum() / ((new - old) ** 2).sum()
    line = f"one factor explains {share:.0%} of the change: the values are {factor:.3g} times"
    return f"{line} the baseline's" if share >= _ONE_FACTOR else ""


def _slab_or_bulk(change: Change, rows: list[int]) -> Iterator[str]:
    table, sides = change.table, change.bulk_energies
    materials = table["group"][rows].tolist()
    if not (rows and sides and all(name in side for name in materials for side in sides)):
        return
    energies = np.array([[side[name] for name in materials] for side in sides])
    bulk = 1000 * (energies[0] - energies[1:].mean(axis=0))
    slab = bulk + (change.new - change.old)[rows] * 2 * table["area"][rows] / table["atoms"][rows]
    of_slab, of_bulk = np.median(abs(slab)), np.median(abs(bulk))
    which = "the slabs' and the bulks' energies both moved"
    if of_slab > _ALONE * of_bulk:
        which = "the slabs' energies moved, and the bulks' hardly did"
    elif of_bulk > _ALONE * of_slab:
        which = "the bulks' energies moved, and the slabs' hardly did"
        of_slab, of_bulk = of_bulk, of_slab
    yield f"where it is worst, {which}: by a median {of_slab:.1f} and {of_bulk:.1f} meV an atom"
