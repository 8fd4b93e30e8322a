"""Write extended XYZ. ASE's writer keeps only eight decimals."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from ase.data import chemical_symbols

from pytest_cleavage.core.structure import Structure


def format_frame(
    structure: Structure,
    info: Mapping[str, object] | None = None,
    vectors: Mapping[str, np.ndarray] | None = None,
    decimals: int | None = None,
) -> str:
    """With no `decimals`, every number reads back exactly. `vectors` has a row for each atom."""

    def spelled(values: Iterable[float]) -> list[str]:
        return [repr(float(x)) if decimals is None else f"{x:z.{decimals}f}" for x in values]

    pairs = {"Lattice": " ".join(spelled(structure.cell.flat)), **(info or {})}
    pairs.setdefault("pbc", "T T T")
    comment = " ".join(f"{key}={_quoted(value)}" for key, value in pairs.items())
    properties, width = "species:S:1", (decimals or 14) + 6
    rows = [[f"{chemical_symbols[number]:2}"] for number in structure.numbers]
    for name, values in {"pos": structure.positions, **(vectors or {})}.items():
        table = np.reshape(values, (len(structure), -1))
        properties += f":{name}:R:{table.shape[1]}"
        for row, own in zip(rows, table, strict=True):
            row += [text.rjust(width) for text in spelled(own)]
    if (fixed := structure.fixed) is not None:
        # ASE reads one flag as a fixed atom, and three as fixed axes.
        fixed = fixed[:, :1] if (fixed == fixed[:, :1]).all() else fixed
        properties += f":move_mask:L:{fixed.shape[1]}"
        for row, flags in zip(rows, fixed, strict=True):
            row += ["F" if flag else "T" for flag in flags]
    lines = [str(len(structure)), f"{comment} Properties={properties}", *map(" ".join, rows)]
    return "\n".join(lines) + "\n"


def _quoted(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\r\n]+", " ", escaped) + '"'
