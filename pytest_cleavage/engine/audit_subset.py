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
    elements, which, computable = _compositions(dataset, known)

    def cover(rows: np.ndarray, wanted: list[frozenset[str]]) -> Iterator[Chosen]:
        places = dataset.own_structure[rows]
        weights = np.where(dataset.has_forces[rows], 1, _WITHOUT_FORCES)
        return _cover(dataset, rows, places, wanted, which, weights)

    everything = np.arange(len(dataset.table))
    chosen = [*cover(everything, elements), *_extremes(dataset, everything)]
    if not computable.all():
        chosen = [each for each in chosen if computable[each.row]]
        held = frozenset().union(*(elements[which[each.row]] for each in chosen))
        if len(rows := np.flatnonzero(computable)):
            chosen += cover(rows, [each - held for each in elements])
            chosen += _extremes(dataset, rows)
    return list({each.place: each for each in chosen}.values())


def changed(dataset: Dataset, known: frozenset[str] | None) -> list[Chosen]:
    """For each element, a structure of each kind that the cell shortcuts replace by another.

    The kinds are slabs that shrink, bulks that shrink, and bulks whose twin is computed instead.
    """
    elements, which, computable = _compositions(dataset, known)
    rows, places = dataset.structures_of(np.flatnonzero(computable))
    is_bulk, shrinks = dataset.is_bulk[places], dataset.shrinks[places]
    # The terminations of a plane repeat their bulk, and such a twin is no change.
    cells = dataset.stored.cells
    has_twin = (cells[dataset.twin[places]] != cells[places]).any(axis=(1, 2))
    kinds = ~is_bulk & shrinks, is_bulk & shrinks, is_bulk & has_twin
    found = (_cover(dataset, rows[kind], places[kind], elements, which) for kind in kinds)
    return list({each.place: each for chosen in found for each in chosen}.values())


def _compositions(
    dataset: Dataset, known: frozenset[str] | None
) -> tuple[list[frozenset[str]], np.ndarray, np.ndarray]:
    """The distinct sets of elements, that of each row, and whether the model can compute it."""
    compositions, which = np.unique(dataset.table["elements"], return_inverse=True)
    elements = [frozenset(text.split()) for text in compositions.tolist()]
    return elements, which, np.array([known is None or each <= known for each in elements])[which]


def _cover(
    dataset: Dataset,
    rows: np.ndarray,
    places: np.ndarray,
    elements: list[frozenset[str]],
    which: np.ndarray,
    weights: np.ndarray | int = 1,
) -> Iterator[Chosen]:
    """Greedily, the structure that adds the most elements for its cost."""
    costs = (dataset.stored.sizes[places] + _ATOMS_PER_CALL) * weights
    order = np.argsort(costs, kind="stable")
    compositions, first = np.unique(which[rows[order]], return_index=True)
    cheapest = order[first]
    symbols = sorted(frozenset().union(*elements))
    adds = np.array([[symbol in elements[c] for symbol in symbols] for c in compositions.tolist()])
    while adds.any():
        best = int((adds.sum(axis=1) / costs[cheapest]).argmax())
        yield Chosen(int(rows[cheapest[best]]), int(places[cheapest[best]]))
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
