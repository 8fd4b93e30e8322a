"""A reaction among frames, and the row that it makes."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from ase.data import chemical_symbols
from ase.formula import Formula

from pytest_cleavage.core import geometry
from pytest_cleavage.data import loose
from pytest_cleavage.data.dataset import Row, Term
from pytest_cleavage.data.loose import Frame

#: In atoms. A third may be written as 0.333.
_BALANCED_WITHIN = 0.005
#: The elements that count as an adsorbate's, where nothing says which do.
NONMETALS = {"H", "C", "N", "O", "F", "P", "S", "Cl", "Br", "I"}


@dataclass(frozen=True)
class Reaction:
    name: str
    #: Each frame's coefficient, which is above zero for a product.
    amounts: Mapping[Frame, float]
    #: Any of `group`, `adsorbate`, `metal`, `facet` and `functional`. The rest are worked out.
    labels: Mapping[str, str] = field(default_factory=dict)
    per_area: bool = False
    #: In eV, if it does not come from the frames' energies.
    energy: float | None = None

    def row(self, names: Mapping[Frame, str]) -> Row:
        """Raises ValueError if it cannot be right."""
        amounts = {frame: amount for frame, amount in self.amounts.items() if amount}
        if not amounts:
            raise ValueError("its two sides are the same")
        if excess := imbalance(amounts):
            listed = ", ".join(f"{count:+g} {symbol}" for symbol, count in excess.items())
            raise ValueError(f"it does not balance: its products have {listed}")
        own = max(amounts, key=lambda f: (f.kind == "slab", amounts[f] > 0, len(f.given)))
        if self.per_area and own.kind != "slab":
            raise ValueError("it has no slab, and so no area")
        scale = 1000 / geometry.surface(own.structure).area if self.per_area else 1.0
        ordered = sorted(amounts, key=lambda frame: (frame is not own, names[frame]))
        gases = {names[f]: scale * amounts[f] for f in ordered if f.kind == "molecule"}
        bare = next((frame for frame in ordered if is_bare_of(own, frame)), None)
        labels = {"facet": facet_of(own), "functional": "", **_chemistry(own)}
        labels |= {**(on_bare(own, bare) if bare else {}), **self.labels}
        return Row(
            self.name,
            labels.pop("group", self.name),
            [Term(f.structure, scale * amounts[f], f.kind == "bulk") for f in ordered],
            round(scale * (_energy(amounts) if self.energy is None else self.energy), 6),
            labels | {"per_area": self.per_area, "gases": json.dumps(gases)},
        )


def facet_of(frame: Frame) -> str:
    return "".join(str(frame.info.get("facet", frame.info.get("miller", ""))).split())


@functools.lru_cache(maxsize=4096)
def atoms_in(frame: Frame) -> Counter[str]:
    return Counter(chemical_symbols[number] for number in frame.given.numbers.tolist())


def imbalance(amounts: Mapping[Frame, float]) -> dict[str, float]:
    excess: dict[str, float] = {}
    for frame, amount in amounts.items():
        for symbol, count in atoms_in(frame).items():
            excess[symbol] = excess.get(symbol, 0) + amount * count
    return {s: round(n, 3) for s, n in sorted(excess.items()) if abs(n) > _BALANCED_WITHIN}


def formula(counts: Mapping[str, int]) -> str:
    """With H last, as in OH and CH3."""
    order = sorted(counts, key=lambda symbol: (symbol == "H", symbol))
    return str(Formula.from_dict({symbol: counts[symbol] for symbol in order if counts[symbol]}))


def _chemistry(own: Frame) -> dict[str, str]:
    """The slab's nonmetals are taken for its adsorbate."""
    symbols = set(atoms_in(own))
    metals = symbols - NONMETALS or symbols
    return {"adsorbate": "-".join(sorted(symbols - metals)), "metal": "-".join(sorted(metals))}


def on_bare(covered: Frame, bare: Frame) -> dict[str, str]:
    """The labels of a slab with an adsorbate."""
    adsorbate = formula(atoms_in(covered) - atoms_in(bare))
    return {"adsorbate": adsorbate, "metal": "-".join(sorted(atoms_in(bare)))}


def is_bare_of(covered: Frame, bare: Frame) -> bool:
    """Whether one slab is another with atoms added. Both may have relaxed."""
    if not covered.kind == bare.kind == "slab" or not atoms_in(bare) < atoms_in(covered):
        return False
    periodic = np.array(covered.pbc)
    return np.allclose(covered.given.cell[periodic], bare.given.cell[periodic], atol=0.01)


def _energy(amounts: Mapping[Frame, float]) -> float:
    for frame in amounts:
        if frame.energy is None or not frame.converged:
            raise ValueError(
                f"{frame.where} {'has no energy' if frame.converged else 'did not converge'}"
            )
    for first, second in itertools.combinations(amounts, 2):
        if clash := loose.clashes_in(first.settings, second.settings):
            raise ValueError(f"{first.where} and {second.where} have other settings ({clash})")
    return sum(amount * (frame.energy or 0) for frame, amount in amounts.items())
