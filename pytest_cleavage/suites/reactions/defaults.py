"""The reactions that frames imply, where no table lists any. Errors are ValueError."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from pytest_cleavage.data.loose import Frame
from pytest_cleavage.suites.reactions.reaction import (
    Reaction,
    atoms_in,
    facet_of,
    formula,
    is_bare_of,
    on_bare,
)

MOST_SOURCES = 12


def formation(name: str, slab: Frame, sources: Sequence[Frame]) -> Reaction:
    """Of a slab from bulks and gases, for each Å² of its cell's face."""
    taken = {frame: -amount for frame, amount in sources_of(atoms_in(slab), sources).items()}
    group = f"{'-'.join(sorted(atoms_in(slab)))} {facet_of(slab)}".strip()
    return Reaction(name, {slab: 1, **taken}, {"group": str(slab.info.get("group", group))}, True)


def adsorption(
    slab: Frame, names: Mapping[Frame, str], bares: Sequence[Frame], gases: Sequence[Frame]
) -> Reaction:
    """On the one of `bares` that is this slab less some atoms."""
    bare, *others = (each for each in bares if is_bare_of(slab, each))
    if others:
        raise ValueError(f"its bare slab could be {bare.where} or {others[0].where}")
    taken = sources_of(atoms_in(slab) - atoms_in(bare), gases)
    amounts = {slab: 1.0, bare: -1.0, **{gas: -amount for gas, amount in taken.items()}}
    group = f"{on_bare(slab, bare)['adsorbate']} on {names[bare]}"
    return Reaction(names[slab], amounts, {"group": str(slab.info.get("group", group))})


def sources_of(wanted: Mapping[str, int], sources: Sequence[Frame]) -> dict[Frame, float]:
    """The fewest of the `sources` that add up to these atoms, if no others of as few do."""
    symbols = set(wanted)
    while more := {s for f in sources if symbols & set(atoms_in(f)) for s in atoms_in(f)} - symbols:
        symbols |= more
    near = [frame for frame in sources if symbols & set(atoms_in(frame))]
    matrix = np.array([[atoms_in(frame)[symbol] for frame in near] for symbol in sorted(symbols)])
    target = np.array([wanted.get(symbol, 0) for symbol in sorted(symbols)])
    if len(near) > MOST_SOURCES:
        raise ValueError(f"over {MOST_SOURCES} bulks and gases could give its atoms")
    for size in range(1, len(near) + 1):
        found = []
        for chosen in map(list, itertools.combinations(range(len(near)), size)):
            amounts = np.linalg.lstsq(matrix[:, chosen], target, rcond=None)[0]
            if np.allclose(matrix[:, chosen] @ amounts, target):
                found.append(
                    {near[i]: round(x, 12) for i, x in zip(chosen, amounts.tolist(), strict=True)}
                )
        if len(found) > 1:
            ways = (" and ".join(frame.where for frame in way) for way in found[:2])
            raise ValueError(f"its {formula(wanted)} could come from {', or from '.join(ways)}")
        if found:
            return found[0]
    raise ValueError(f"no bulks or gases here add up to {formula(wanted)}")
