"""Which structures the audit gives to the real calculator. The choice depends on no energy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_cleavage.data.dataset import Dataset

#: A larger structure is audited only for an element that no other has: forces need much memory.
MOST_ATOMS = 500
#: A calculator call costs about as much as this many atoms do.
_ATOMS_PER_CALL = 6
#: A structure with no reference forces counts as this many times as dear.
_WITHOUT_FORCES = 4


class Chosen(NamedTuple):
    row: int
    place: int  # among the stored structures


def choose(dataset: Dataset, known: frozenset[str] | None) -> list[Chosen]:
    """The fewest structures that hold every element, and the extremes of size, shape and spacing.

    That is at most one for each element, and eight more. A model that lacks elements keeps those
    that it can compute, and gets others from its own rows for the rest.
    """
    compositions, which = np.unique(dataset.table["elements"], return_inverse=True)
    elements = [frozenset(text.split()) for text in compositions.tolist()]
    everything = np.arange(len(dataset.table))
    chosen = [*_cover(dataset, everything, elements, which), *_extremes(dataset, everything)]
    computable = np.array([known is None or each <= known for each in elements])[which]
    if not computable.all():
        chosen = [each for each in chosen if computable[each.row]]
        held = frozenset().union(*(elements[which[each.row]] for each in chosen))
        if len(rows := np.flatnonzero(computable)):
            chosen += _cover(dataset, rows, [each - held for each in elements], which)
            chosen += _extremes(dataset, rows)
    return list({each.place: each for each in chosen}.values())


def _cover(
    dataset: Dataset, rows: np.ndarray, elements: list[frozenset[str]], which: np.ndarray
) -> Iterator[Chosen]:
    """Greedily, the structure that adds the most elements for its cost."""
    costs = dataset.stored.sizes[dataset.own_structure[rows]] + _ATOMS_PER_CALL
    costs = np.where(dataset.has_forces[rows], costs, costs * _WITHOUT_FORCES)
    order = np.argsort(costs, kind="stable")
    compositions, first = np.unique(which[rows[order]], return_index=True)
    cheapest = order[first]
    symbols = sorted(frozenset().union(*elements))
    adds = np.array([[symbol in elements[c] for symbol in symbols] for c in compositions.tolist()])
    while adds.any():
        best = int((adds.sum(axis=1) / costs[cheapest]).argmax())
        row = int(rows[cheapest[best]])
        yield Chosen(row, int(dataset.own_structure[row]))
        adds = adds & ~adds[best]


def _extremes(dataset: Dataset, rows: np.ndarray) -> Iterator[Chosen]:
    owners, indices = dataset.structures_of(rows)
    sizes = dataset.stored.sizes[indices]
    small = sizes <= max(MOST_ATOMS, sizes.min())
    owners, indices, sizes = owners[small], indices[small], sizes[small]
    cells = dataset.stored.cells[indices]
    lengths, volumes = np.linalg.norm(cells, axis=2), abs(np.linalg.det(cells))
    faces = np.linalg.norm(np.cross(cells, np.roll(cells, 1, axis=1)), axis=2)
    is_bulk = dataset.is_bulk[indices]
    measures = [
        sizes,
        -sizes,
        lengths.max(axis=1) / lengths.min(axis=1),  # the most drawn out
        lengths.prod(axis=1) / volumes,  # the most skewed
        faces.max(axis=1) / volumes,  # the thinnest, which needs the most periodic images
        lengths.min(axis=1),  # the widest
        sizes / volumes,  # the densest
        np.where(is_bulk, volumes / sizes, 0),  # the most open crystal
    ]
    for measure in measures:
        best = int(measure.round(4).argmax())  # Rounded, so that no processor breaks a tie.
        yield Chosen(int(owners[best]), int(indices[best]))
