"""Whether the bulk energies moved as they would if some elements' reference energies had."""

from collections.abc import Mapping

import numpy as np
from ase.formula import Formula

from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.watch import Watch

#: In eV, the least offset that is worth a word.
_LEAST = 0.2
_MOST_NAMED = 4
LOST = "reference energies are lost"
#: Of the moves' sum of squares, what each offset must explain, and what they must together.
_EACH, _TOGETHER = 0.03, 0.6


def bulks(change: Change) -> Watch | None:
    return next((watch for watch in change.watches if watch.what == "bulk_energy"), None)


def of_most_elements(change: Change) -> str:
    """What to say if most bulks are past their bound."""
    if (watch := bulks(change)) is None or len(watch.new) < 10 or np.median(watch.shares) <= 1:
        return ""
    _, fractions = _fractions(change, watch)
    sizes = abs(np.linalg.lstsq(fractions, watch.new - watch.old, rcond=1e-3)[0])
    count = int((sizes > _LEAST).sum())
    if np.median(abs(watch.new)) < np.median(abs(watch.old)) / 3:
        return f"{count} {LOST}: the bulks' energies are now near zero"
    return f"the energies of {count} elements moved, by a median {np.median(sizes):.2f} eV"


def of_a_few(change: Change) -> dict[str, float]:
    """The offsets of the few elements that explain the moves, if a few do."""
    if (watch := bulks(change)) is None:
        return {}
    (symbols, fractions), moves = _fractions(change, watch), watch.new - watch.old
    moves = np.where(np.isfinite(watch.allowed), moves, 0)
    chosen: list[int] = []
    offsets, left = np.empty(0), moves
    while len(chosen) < _MOST_NAMED:
        gains = (left @ fractions) ** 2 / (fractions**2).sum(axis=0)
        if not gains.max() > _EACH * (moves @ moves):
            break
        chosen.append(int(gains.argmax()))
        offsets = np.linalg.lstsq(fractions[:, chosen], moves, rcond=None)[0]
        left = moves - fractions[:, chosen] @ offsets
    if left @ left > (1 - _TOGETHER) * (moves @ moves):
        return {}
    return {symbols[i]: float(x) for i, x in zip(chosen, offsets, strict=True) if abs(x) > _LEAST}


def spelled(offsets: Mapping[str, float]) -> str:
    (symbol, first), *others = offsets.items()
    rest = "".join(f", that of {other} by {offset:+.2f}" for other, offset in others)
    return f"the reference energy of {symbol} moved by {first:+.2f} eV{rest}"


def summary(change: Change) -> str:
    """What a user who mixes these energies with the baseline's should know."""
    if offsets := of_a_few(change):
        return f"the bulks moved as if {spelled(offsets)}"
    watch = bulks(change)
    median = float(np.median(watch.worse_by)) if watch else 0
    return f"the median bulk moved by {median:.2f} eV an atom" if median > _LEAST / 2 else ""


def _fractions(change: Change, watch: Watch) -> tuple[list[str], np.ndarray]:
    """The share of each element in each bulk. A rattled crystal has equal shares."""
    table = change.table
    formulas = table.columns.get("formula", np.empty(0))
    known = dict(zip(table["group"].tolist(), formulas.tolist(), strict=False))
    symbols = sorted({symbol for own in watch.elements for symbol in own})
    counts = np.zeros((len(watch.new), len(symbols)))
    for row, name, own in zip(counts, watch.subjects, watch.elements, strict=True):
        for symbol, count in Formula(known.get(name, "".join(own))).count().items():
            row[symbols.index(symbol)] = count
    return symbols, counts / counts.sum(axis=1, keepdims=True)
