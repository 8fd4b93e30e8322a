"""Whether a model finds each material's most stable surface."""

import numpy as np

from pytest_cleavage.core.table import Table

UNRANKED, NEITHER, PLANE, TERMINATION = range(4)
KINDS = {TERMINATION: "termination_match", PLANE: "miller_match", NEITHER: "no_match"}

#: A flip is rounding, not a change, if the gap between the surfaces moved by less, in meV/Å².
STEADY = 0.05


def lowest(table: Table, values: np.ndarray) -> np.ndarray:
    """A mask of each material's lowest surfaces: more than one in a tie."""
    return values == np.minimum.reduceat(values, table.starts)[table.group_numbers]


def outcomes(table: Table, values: np.ndarray) -> np.ndarray:
    """One outcome a material. Where the model ties, its worst pick counts."""
    true = lowest(table, table["reference"])
    _, millers = np.unique(table["miller"], return_inverse=True)
    planes = table.group_numbers * len(table) + millers
    by_row = np.where(true, TERMINATION, np.where(np.isin(planes, planes[true]), PLANE, NEITHER))
    picks = np.where(lowest(table, values), by_row, TERMINATION)
    single = np.diff(table.starts, append=len(table)) == 1
    return np.where(single, UNRANKED, np.minimum.reduceat(picks, table.starts))


def flips(table: Table, old: np.ndarray, new: np.ndarray) -> list[tuple[int, int, int]]:
    """Each (material, its old lowest row, its new one) where the gap between them really moved."""
    was, now = lowest(table, old), lowest(table, new)
    moved = new - old
    found = []
    for material in np.unique(table.group_numbers[was != now]).tolist():
        rows = table.groups[material]
        pairs = [(a, b) for a in rows[was[rows]].tolist() for b in rows[now[rows]].tolist()]
        before, after = max(pairs, key=lambda pair: abs(moved[pair[0]] - moved[pair[1]]))
        if abs(moved[before] - moved[after]) >= STEADY:
            found.append((material, before, after))
    return found


def steadied_outcomes(table: Table, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The outcomes of `new`, but those of `old` where a flip is only rounding."""
    steadied = outcomes(table, old)
    flipped = [material for material, _, _ in flips(table, old, new)]
    steadied[flipped] = outcomes(table, new)[flipped]
    return steadied
