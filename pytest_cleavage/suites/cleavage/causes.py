"""Why a cleavage gate failed: which materials and elements, and what kind of change it was."""

from collections.abc import Iterator, Sequence

import numpy as np

from pytest_cleavage.core.finding import Finding
from pytest_cleavage.data import rattled
from pytest_cleavage.suites import blame, movers
from pytest_cleavage.suites.blame import Blame, Harm
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.cleavage import stability
from pytest_cleavage.suites.cleavage.accuracy import UNIT, ape
from pytest_cleavage.suites.cleavage.materials import by_material

_ABSOLUTE = ("mae", "rmse", "r2", "bias", "slope")
_RELATIVE = ("mape", "median_ape", "outliers", "element_mape")
#: One factor explains a change if it accounts for this share of its sum of squares.
_ONE_FACTOR = 0.8
#: One thing moved alone if it moved this many times as far as the others.
_ALONE = 4


def explain(
    change: Change, failures: Sequence[Finding], drift: float, harm: Harm | None = None
) -> tuple[Blame, list[str]]:
    """`harm` replaces the one that the failures lead to."""
    table, harm = change.table, harm or _harm(change, failures, drift)
    shares, rows = blame.shares(table, harm), blame.worst_rows(table, harm)
    factor = list(_one_factor(change, drift))
    if factor:
        together = _beside_the_factor(change, failures, drift)
    else:
        together = _elements(change, harm, drift) if rows else []
    together = together or _audited_elements(failures)
    named = [each.subject.partition("/")[0] for each in failures if each.subject]
    materials = list(shares) or list(dict.fromkeys(n for n in named if n in table["group"]))
    blamed = Blame([symbol for each in together for symbol in each], materials, rows, harm.worsened)
    lines = factor
    if together:
        lines.append(f"elements to blame: {', '.join(' or '.join(each) for each in together)}")
    elif shares and not factor:
        lines.append("no element stands out")
    if shares:
        listed = ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:5])
        lines.append(f"materials to blame, by their share of {harm.total}: {listed}")
    lines += movers.as_text(table, change.old, change.new, blamed, "slab", UNIT)
    return blamed, [*lines, *_slab_or_bulk(change, movers.places(table, rows[: movers.SHOWN]))]


def _harm(change: Change, failures: Sequence[Finding], drift: float) -> Harm:
    """By the metric that is furthest past its bound. With none, by what moved."""
    table, old, new = change.table, change.old, change.new
    by_share = sorted(failures, key=lambda each: -each.share_of_bound)
    names = [each.what.partition(":")[0] for each in by_share]
    name = next((name for name in names if name in _ABSOLUTE + _RELATIVE), None)
    if name in _RELATIVE:
        return Harm(ape(table, new) - ape(table, old), "the rise in MAPE")
    worse_by = abs(new - table["reference"]) - abs(old - table["reference"])
    if name:
        return Harm(worse_by, "the rise in MAE")
    if set(names) <= set(stability.KINDS.values()):
        was, now = (stability.outcomes(table, values) for values in (old, new))
        lost = np.zeros(len(table))
        for material, before, after in stability.flips(table, old, new):
            lost[[before, after]] = now[material] < was[material]
        return Harm(lost, "the lost matches", worsened=False)
    if "material" in names and "drift" not in names:
        broken = np.isin(table["group"], [each.subject or "" for each in failures])
        if (worse_by[broken] > 0).any():
            relative = (ape(table, new) - ape(table, old)).clip(0)
            return Harm(np.where(broken, relative, _standing_out(relative)), "what got worse")
    return blame.movement(change, [each for each in failures if each.what != "drift"], drift)


def _standing_out(harms: np.ndarray) -> np.ndarray:
    return np.where(harms > harms.max() / 4, harms, 0)


def _elements(change: Change, harm: Harm, drift: float) -> list[list[str]]:
    """Where much is untouched, an element shows by what moved, even to its gain."""
    table = change.table
    moves = by_material(table, abs(change.new - change.old))
    if np.percentile(moves, 25) <= drift:
        return blame.elements(table, np.where(moves > drift, moves, 0), drift)
    harms = by_material(table, harm.by_row)
    return blame.elements(table, harms, max(float(np.median(abs(harms))), harms.max() / 30, 1e-9))


def _beside_the_factor(
    change: Change, failures: Sequence[Finding], drift: float
) -> list[list[str]]:
    """The elements of a material that broke by more than the factor explains."""
    table = change.table
    left = by_material(table, abs(change.new - _factor(change) * change.old))
    shares = left / by_material(table, abs(change.old) + abs(change.new) + drift)
    names = [each.subject or "" for each in failures if each.what == "material"]
    broken = np.isin(table["group"][table.starts], names) & (left > drift)
    typical = max(float(np.median(shares)), 1e-6)
    stands_out = (shares[broken] > _ALONE * typical).any()
    return blame.elements(table, shares, typical) if stands_out else []


def _audited_elements(failures: Sequence[Finding]) -> list[list[str]]:
    names = [each.subject for each in failures if each.subject in rattled.crystals()]
    return [[symbol] for symbol in dict.fromkeys(rattled.element(n) for n in names if n)]


def _factor(change: Change) -> float:
    return float(change.old @ change.new / (change.old @ change.old))


def _one_factor(change: Change, drift: float) -> Iterator[str]:
    old, new = change.old, change.new
    if len(change.table.starts) > 2 and old.any() and np.median(abs(new - old)) > drift:
        factor = _factor(change)
        share = 1 - ((new - factor * old) ** 2).sum() / ((new - old) ** 2).sum()
        if share >= _ONE_FACTOR:
            yield (
                f"one factor explains {share:.0%} of the change: the values are {factor:.3g} times "
                "the baseline's"
            )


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
