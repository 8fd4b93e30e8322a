"""Which frames are one crystal, however strained, rattled or repeated."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pytest_cleavage.core import reduce
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.loose import Frame

_NEIGHBOURS, _MOST_CENTRES = 14, 24
#: Two crystals' neighbours differ by more than this share. Those of fcc and bcc differ by 8%.
_APART = 0.055


def profile(structure: Structure) -> np.ndarray:
    """For each element, the mean distance of each nearest neighbour, whatever the volume."""
    small = reduce.least_skewed(structure)
    spacing = (small.volume / len(small)) ** (1 / 3)
    reach = np.ceil(2.2 * spacing * np.linalg.norm(np.linalg.inv(small.cell), axis=0)).astype(int)
    images = np.array(list(itertools.product(*(range(-n, n + 1) for n in reach)))) @ small.cell
    around = (small.positions[:, None] + images).reshape(-1, 3)
    found = []
    for number in np.unique(small.numbers):
        centres = small.positions[small.numbers == number][:_MOST_CENTRES]
        distances = np.sort(np.linalg.norm(centres[:, None] - around, axis=2), axis=1)
        found.append(distances[:, 1 : _NEIGHBOURS + 1].mean(axis=0))
    return np.concatenate(found) / spacing


def with_leaders(
    frames: Iterable[Frame], kind_of: Callable[[Frame], object]
) -> Iterator[tuple[Frame, Frame]]:
    """Each frame of one formula, with the first that is the same crystal. That may be itself.

    Frames of two kinds are never the same. Near neighbours do not tell fcc from hcp.
    """
    leaders: dict[object, dict[Frame, np.ndarray]] = {}
    for frame in frames:
        own, known = profile(frame.structure), leaders.setdefault(kind_of(frame), {})
        alike = (f for f, its in known.items() if np.mean((own / its - 1) ** 2) < _APART**2)
        if (leader := next(alike, frame)) is frame:
            known[frame] = own
        yield frame, leader


def per_atom(frame: Frame) -> float:
    """Its energy, or zero."""
    return (frame.energy or 0.0) / len(frame.given)


def largest_force(frame: Frame) -> float:
    """On a free atom, in eV/Å. Zero if the frame has none."""
    forces, fixed, _ = frame.columns
    if forces is None:
        return 0.0
    return float(
        np.linalg.norm(np.where(False if fixed is None else fixed, 0, forces), axis=1).max()
    )
