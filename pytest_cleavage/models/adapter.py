"""What the engine needs from a model. The base class serves any ASE calculator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ase import Atoms

from pytest_cleavage.errors import CleavageError
from pytest_cleavage.models.spec import ModelSpec


class Adapter:
    #: The speed steps that hold for this family; see `spec.SHORTCUTS`.
    shortcuts: frozenset[str] = frozenset()
    #: The radius in Å from which a structure's edges are estimated.
    cutoff = 6.0
    #: Edges in a batch on a CPU, where a batch that outgrows the cache is slower.
    cpu_batch_edges = 2_000
    #: Time spent compiling so far, which timings leave out.
    warmup_seconds = 0.0
    #: Whether the precision comes with a checkpoint, so that other weights may have another.
    weights_set_dtype = False

    def __init__(self, calculator: Any) -> None:
        self.calculator = calculator

    @classmethod
    def load(cls, spec: ModelSpec, device: str) -> Any:
        """Make the makers' ASE calculator for a registry entry."""
        raise NotImplementedError

    @classmethod
    def understands(cls, calculator: Any) -> bool:
        """Whether `forward` gives this calculator's energy, as it is set up."""
        return True

    def plain(self, atoms: Atoms) -> float:
        """One full calculator call."""
        # ASE answers from its cache when the atoms are unchanged. Not every calculator has
        # `reset`, and some cannot be copied.
        self.calculator.atoms = None
        self.calculator.results = {}
        atoms.calc = self.calculator
        energy = atoms.get_potential_energy()
        return float(energy.item() if hasattr(energy, "item") else energy)  # It may be an array.

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        """Total energies in eV from one forward pass, with no backward pass."""
        return [self.plain(atoms) for atoms in structures]

    def atomic_numbers(self) -> Iterable[int] | None:
        """The elements that the model knows, if it says."""
        return None

    def identity(self) -> dict[str, Any]:
        """Any of `weights` (a hash), `head`, `dtype` and `parameters` (a count), as loaded."""
        return {}

    def device(self) -> str | None:
        """Where the model really is, `cpu` or `cuda`, if that can be told."""
        return None

    def free_memory(self) -> None:
        """Give cached GPU memory back after a batch that did not fit."""


def choose_head(wanted: str | None, heads: Sequence[str]) -> str | None:
    """Refuse to guess among heads: the makers' loaders do, and the numbers are then wrong."""
    if wanted in heads:
        return wanted
    if len(heads) <= 1 and (wanted is None or wanted.lower() == "default"):
        return heads[0] if heads else None
    for head in heads:
        if head.lower() == (wanted or "").lower():
            return head
    problem = "the head is ambiguous" if wanted is None else f"there is no head {wanted!r}"
    raise CleavageError(
        f"These weights have the heads {', '.join(heads) or '(none)'}, so {problem}. "
        "Name one with `head` in the model's table under [tool.cleavage.models]."
    )
