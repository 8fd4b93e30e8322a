"""What the adapters of PyTorch models share."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from ase import Atoms

from pytest_cleavage.models import torch_state
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.cpu_kernels import CpuKernels


class TorchAdapter(Adapter):
    #: The network, which a subclass sets.
    module: Any
    head: str | None = None

    def identity(self) -> dict[str, Any]:
        # Hashing what was loaded, not a file, also covers factories and makers' caches.
        return torch_state.identity([self.module]) | {"head": self.head}

    @functools.cached_property
    def kernels(self) -> AbstractContextManager[Any]:
        """A context in which the forward pass is quicker on a CPU."""
        return CpuKernels(self.module) if self.device() == "cpu" else nullcontext()

    def device(self) -> str:
        return next(self.module.parameters()).device.type

    def free_memory(self) -> None:
        torch.cuda.empty_cache()


class SeededAdapter(TorchAdapter):
    """For a model that draws random edge frames: no energy depends on the calls before it."""

    def plain(self, atoms: Atoms) -> float:
        torch.manual_seed(0)
        return super().plain(atoms)

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        torch.manual_seed(0)
        return self.seeded_forward(structures)

    def seeded_forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        raise NotImplementedError


@contextmanager
def switched_off(owners: Iterable[Any], *flags: str) -> Iterator[None]:
    """Clear these flags wherever they are set, and set them again for the calculator."""
    were_set = [(o, flag) for o in owners for flag in flags if vars(o).get(flag) is True]
    try:
        for owner, flag in were_set:
            setattr(owner, flag, False)
        yield
    finally:
        for owner, flag in were_set:
            setattr(owner, flag, True)


def download_folder() -> Path:
    """PyTorch's own cache, for the packages that have none."""
    folder = Path(torch.hub.get_dir(), "checkpoints")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def totals(atom_energies: Any, sizes: Sequence[int]) -> list[float]:
    """Sum each structure's atoms in float64, so that its batch-mates cannot round it."""
    parts = atom_energies.detach().cpu().double().flatten().split(list(sizes))
    return [float(part.sum()) for part in parts]
