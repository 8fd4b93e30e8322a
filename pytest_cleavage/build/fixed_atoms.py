"""Which atoms of a new slab are fixed, given those that its source fixes."""

from collections.abc import Callable

import numpy as np

from pytest_cleavage.core import geometry
from pytest_cleavage.core.structure import Structure

#: Whether each atom of a slab, whose normal is z, is fixed.
Rule = Callable[[Structure], np.ndarray]
#: In Å. Atoms whose heights differ by less are one layer.
_LAYER = 0.1


def rule_of(source: Structure, is_slab: bool) -> Rule | None:
    """Whole elements, or the same share of the layers. None if the source has neither."""
    assert source.fixed is not None
    held = np.asarray(source.fixed.all(axis=1))
    if held.all() or (source.fixed != held[:, None]).any():
        return None
    if set(source.numbers[held]).isdisjoint(source.numbers[~held]):
        return lambda slab: np.isin(slab.numbers, source.numbers[held])
    if not is_slab:
        return None
    axis = geometry.surface(source).axis
    upward = np.linalg.inv(source.cell)[:, axis]
    heights = geometry.in_one_piece(source, axis) @ upward / np.linalg.norm(upward)
    shares = _share_below(heights)
    middle, half = (shares[held].min() + shares[held].max()) / 2, held.mean() / 2
    if ((abs(shares - middle) < half) != held).any():
        return None
    return lambda slab: abs(_share_below(slab.positions[:, 2]) - middle) < half + 1e-9


def _share_below(heights: np.ndarray) -> np.ndarray:
    """For each atom, the share of all that lie below the middle of its layer."""
    ordered = np.sort(heights)
    below, through = (np.searchsorted(ordered, heights + step) for step in (-_LAYER, _LAYER))
    return (below + through) / (2 * len(heights))
