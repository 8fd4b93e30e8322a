"""The errors of a set of reactions."""

import json

import numpy as np

from pytest_cleavage.core.table import Table
from pytest_cleavage.suites.base import Rows

DIVISIONS = ("adsorbate", "metal", "facet")


def mae(rows: Rows) -> float:
    return float(abs(rows.errors).mean())


def gas_offsets(rows: Rows) -> tuple[dict[str, float], np.ndarray]:
    """The error in eV of each gas that best explains the rows' errors, and what is then left."""
    amounts = [json.loads(text) for text in rows.table["gases"].tolist()]
    gases = sorted({gas for own in amounts for gas in own})
    matrix = np.array([[own.get(gas, 0.0) for gas in gases] for own in amounts])
    offsets = np.linalg.lstsq(matrix, rows.errors, rcond=None)[0] if gases else np.zeros(0)
    return dict(zip(gases, offsets.tolist(), strict=True)), rows.errors - matrix @ offsets


def mae_less_gases(rows: Rows) -> float:
    return float(abs(gas_offsets(rows)[1]).mean())


def contests(table: Table) -> list[np.ndarray]:
    """The groups that have several members."""
    return [group for group in table.groups if len(group) > 1]


def best_match(rows: Rows) -> float | None:
    """Where the model ties, its worst pick counts."""
    reference, values = rows.table["reference"], rows.values
    right = [
        reference[group][values[group] == values[group].min()].max() == reference[group].min()
        for group in contests(rows.table)
    ]
    return 100 * float(np.mean(right)) if right else None


def masks(table: Table, division: str) -> dict[str, np.ndarray]:
    return {name: table[division] == name for name in np.unique(table[division]).tolist() if name}
