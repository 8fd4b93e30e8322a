"""What the engine needs from a model. The base class serves any ASE calculator."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ase import Atoms

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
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

    @classmethod
    def accelerating_options(cls) -> dict[str, Any]:
        """The loader's options that turn on accelerated kernels, if those are installed."""
        return {}

    def with_cpu_kernels(self) -> Adapter | None:
        """The same model, with quicker kernels in its forward pass."""
        return None

    def in_use(self) -> AbstractContextManager[object]:
        """Entered before the first call and left after the last.

        The model may be one that its owner goes on using, so change it here and nowhere else.
        """
        return nullcontext()

    def plain(self, atoms: Atoms) -> float:
        """One full calculator call."""
        # ASE answers from its cache when the atoms are unchanged. Not every calculator has
        # `reset`, and some cannot be copied.
        self.calculator.atoms = None
        self.calculator.results = {}
        atoms.calc = self.calculator
        energy = atoms.get_potential_energy()
        return float(energy.item() if hasattr(energy, "item") else energy)  # It may be an array.

    def forces(self, atoms: Atoms) -> Any:
        """In eV/Å, for the atoms that `plain` was just given."""
        atoms.calc = self.calculator
        return atoms.get_forces()

    def stress(self, atoms: Atoms) -> Any:
        """In eV/Å³ and Voigt order, for the atoms that `plain` was just given."""
        atoms.calc = self.calculator
        return atoms.get_stress()

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        """As `forward`, from flat arrays. Override this one if the model needs no Atoms."""
        return self.forward([structure.atoms() for structure in batch])

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        """Total energies in eV from one forward pass, with no backward pass."""
        return [self.plain(atoms) for atoms in structures]

    def forces_batch(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        """Each structure's energy and forces. Override this to relax many slabs in one pass."""
        return self.forces_in_turn(batch)

    def forces_in_turn(self, batch: Batch) -> Sequence[tuple[float, Any]]:
        every = (structure.atoms() for structure in batch)
        return [(self.plain(atoms), self.forces(atoms)) for atoms in every]

    def look_ahead(self, batch: Batch) -> None:
        """This batch comes after the next. Its graphs can be built while a GPU works."""

    def atomic_numbers(self) -> Iterable[int] | None:
        """The elements that the model knows, if it says."""
        return None

    def identity(self) -> dict[str, Any]:
        """Any of `weights` (a hash), `head`, `dtype`, `parameters` (a count) and `warning`."""
        return {}

    def device(self) -> str | None:
        """Where the model really is, `cpu` or `cuda`, if that can be told."""
        return None

    def available_memory(self, share: float) -> int | None:
        """In bytes, what is free of this share of the GPU."""
        return None

    def peak_memory(self) -> int | None:
        """In bytes, the most GPU memory used since the last call, less what is always held."""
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
