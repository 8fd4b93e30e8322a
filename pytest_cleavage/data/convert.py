"""From a reader's rows to flat arrays, with reduced cells and digests."""

import hashlib
import itertools
from collections.abc import Sequence

import numpy as np

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.progress import in_parallel
from pytest_cleavage.core.reduce import reduce_group
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.core.table import Table
from pytest_cleavage.data.dataset import Contents, Row


def convert(name: str, contents: Contents) -> tuple[Table, dict[str, np.ndarray]]:
    rows = sorted(contents.rows, key=lambda row: (row.group, row.id))
    columns, arrays = _columns(rows), _structures(rows) | _vectors(rows)
    digests = _digest(columns, arrays), _terms_digest(arrays["term_weight"])
    columns["structures"] = np.array([_row_hash(row) for row in rows])
    return Table(name, digests[0], columns, contents.notes, digests[1], contents.version), arrays


def _columns(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    columns: dict[str, list[object]] = {
        "id": [row.id for row in rows],
        "group": [row.group for row in rows],
        "reference": [row.reference for row in rows],
        "elements": [" ".join(_elements(row)) for row in rows],
        "cost": [sum(len(term.structure) for term in row.terms) for row in rows],
    }
    columns |= {label: [row.labels[label] for row in rows] for label in rows[0].labels}
    return {name: np.array(values) for name, values in columns.items()}


def _elements(row: Row) -> list[str]:
    return sorted(set().union(*(term.structure.elements for term in row.terms)))


def _structures(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    index: dict[Structure, int] = {}
    tasks = []
    for _, group in itertools.groupby(rows, lambda row: row.group):
        new = {t.structure: t.bulk for row in group for t in row.terms if t.structure not in index}
        index |= {structure: number for number, structure in enumerate(new, len(index))}
        tasks.append((list(new), list(new.values())))
    reduced: list[Structure] = []
    twin: list[int] = []
    for primitives, twins in in_parallel(reduce_group, tasks, len(tasks), "Reducing cells"):
        twin += [len(reduced) + number for number in twins]
        reduced += primitives
    is_bulk = [flag for _, flags in tasks for flag in flags]
    terms = [term for row in rows for term in row.terms]
    return {
        **Batch.of(list(index)).to_arrays("stored"),
        **Batch.of(reduced).to_arrays("reduced"),
        "twin": np.array(twin),
        "is_bulk": np.array(is_bulk),
        "term_structure": np.array([index[term.structure] for term in terms]),
        "term_weight": np.array([term.weight for term in terms], dtype=float),
        "term_starts": np.cumsum([0, *(len(row.terms) for row in rows)]),
    }


def _vectors(rows: Sequence[Row]) -> dict[str, np.ndarray]:
    def joined(each: list[np.ndarray | None]) -> tuple[np.ndarray, np.ndarray]:
        parts = [np.empty((0, 3)) if vectors is None else vectors for vectors in each]
        return np.concatenate(parts), np.cumsum([0, *map(len, parts)])

    names = ("forces", "force_starts", "relaxed", "relaxed_starts")
    arrays = *joined([row.forces for row in rows]), *joined([row.relaxed for row in rows])
    return dict(zip(names, arrays, strict=True))


def _digest(columns: dict[str, np.ndarray], arrays: dict[str, np.ndarray]) -> str:
    """A hash of what is computed and compared, not of how the file spelled or ordered it."""
    digest = hashlib.sha256("\n".join(columns["id"].tolist()).encode())
    exact = ("stored_numbers", "stored_starts", "term_structure")
    rounded = (
        np.nan_to_num(columns["reference"]),
        arrays["stored_positions"],
        arrays["stored_cells"],
    )
    for name in exact:
        digest.update(arrays[name].astype("<i8").tobytes())
    for array in (*rounded, arrays["relaxed"], columns.get("reference_gain", np.empty(0))):
        digest.update(_rounded(array, 1e5))
    if len(arrays["relaxed"]):  # Nothing else depends on which atoms are fixed.
        digest.update(arrays["stored_fixed"].tobytes())
    return digest.hexdigest()


def _terms_digest(weights: np.ndarray) -> str:
    """A hash of the weights, to one part in 10,000."""
    sizes = np.log(abs(weights) + 1e-300)
    return hashlib.sha256(_rounded(np.sign(weights), 1) + _rounded(sizes, 1e4)).hexdigest()


def _row_hash(row: Row) -> str:
    """Of all that a model's value for the row depends on, and so not of its references."""
    digest = hashlib.sha256()
    for structure, weight, _ in row.terms:
        digest.update(structure.numbers.astype("u1").tobytes() + f"{weight:.4g}".encode())
        digest.update(_rounded(np.concatenate([structure.positions, structure.cell]), 1e5))
    if row.relaxed is not None:  # A baseline holds the distance from these positions.
        fixed = row.terms[0].structure.fixed
        digest.update(_rounded(row.relaxed, 1e5) + (b"" if fixed is None else fixed.tobytes()))
    return digest.hexdigest()[:10]


def _rounded(array: np.ndarray, scale: float) -> bytes:
    # The odd offset keeps decimal values off the boundaries, where the last bit would tell.
    return np.floor(array * scale + 0.49951171875).astype("<i8").tobytes()
