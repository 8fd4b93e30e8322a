"""A crystal that is pulled apart across one plane, with both halves rigid."""

import numpy as np

from pytest_cleavage.core.structure import Structure

#: In Å, the openings at which references are computed. The last is beyond any model's reach.
LABELLED = (-0.2, 0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.4, 2.0, 3.0, 4.5, 10.0)


def opened(crystal: Structure, opening: float) -> Structure:
    """For a crystal from `stacking.closed`, with its two faces this many Å further apart."""
    normal = np.cross(*crystal.cell[:2])
    cell = crystal.cell + np.outer([0, 0, opening], normal / np.linalg.norm(normal))
    return Structure(crystal.numbers, crystal.positions, cell)
