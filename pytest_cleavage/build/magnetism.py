"""A crystal's magnetic order, carried through code that knows only atomic numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pytest_cleavage.core.structure import Structure

#: In Bohr magnetons. A smaller moment is induced, and no part of the order.
SMALLEST = 0.2


@dataclass(frozen=True)
class Order:
    """Atoms of one element whose moments differ in sign pass for different elements."""

    #: By the atomic number that stands for a kind of atom: its own, and its mean moment.
    kinds: Mapping[int, tuple[int, float]] = field(default_factory=dict)

    @classmethod
    def of(cls, crystal: Structure, moments: np.ndarray | None) -> tuple[Order, Structure]:
        """Also gives the crystal with its kinds of atoms as elements. Raises ValueError."""
        if moments is None:
            return cls(), crystal
        if moments.shape != crystal.numbers.shape or not np.isfinite(moments).all():
            raise ValueError("its magnetic moments must be one finite number for each atom")
        signs = np.sign(moments) * (abs(moments) >= SMALLEST)
        if not signs.any():
            return cls(), crystal
        spare = (number for number in range(1, 104) if number not in crystal.numbers)
        numbers, kinds = crystal.numbers.copy(), {}
        for number, sign in sorted(set(zip(numbers.tolist(), signs, strict=True)), reverse=True):
            atoms = (crystal.numbers == number) & (signs == sign)
            numbers[atoms] = kind = next(spare) if number in kinds else number
            kinds[kind] = number, round(float(abs(sign) * moments[atoms].mean()), 3) + 0
        return cls(kinds), replace(crystal, numbers=numbers)

    def restore(self, structure: Structure) -> tuple[Structure, np.ndarray | None]:
        """With its own elements, each in one run, and its moments."""
        if not self.kinds:
            return structure, None
        numbers, moments = np.array([self.kinds[kind] for kind in structure.numbers.tolist()]).T
        order = np.argsort(numbers, kind="stable")
        numbers, positions = numbers[order].astype(int), structure.positions[order]
        return Structure(numbers, positions, structure.cell), moments[order]
