"""What the adapters of PyTorch models share."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from ase import Atoms
from torch.overrides import TorchFunctionMode

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.catalogue.installed import is_installed
from pytest_cleavage.models.speed_ups.cpu_kernels import CpuKernels
from pytest_cleavage.models.weights import torch_state


class TorchAdapter(Adapter):
    #: The network, which a subclass sets.
    module: Any
    head: str | None = None
    #: An adapter that declares `cpu-kernels` runs its forward pass in this context.
    cpu_kernels: AbstractContextManager[Any] = nullcontext()

    def identity(self) -> dict[str, Any]:
        # Hashing what was loaded, not a file, also covers factories and makers' caches.
        return torch_state.identity([self.module]) | {"head": self.head}

    def with_cpu_kernels(self) -> Adapter:
        quicker = copy.copy(self)
        quicker.cpu_kernels = CpuKernels(self.module)
        return quicker

    def device(self) -> str:
        return next(self.module.parameters()).device.type

    def available_memory(self, share: float) -> int | None:
        free, total = torch.cuda.mem_get_info()
        return int(min(free, share * total))

    def peak_memory(self) -> int | None:
        peak = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        return peak

    def free_memory(self) -> None:
        torch.cuda.empty_cache()


class GraphAdapter(TorchAdapter):
    """For a model whose graphs are built on the CPU, which a thread can do ahead of time."""

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self._ahead: dict[bytes, Future[Any]] = {}

    def build_graphs(self, batch: Batch) -> Any:
        """It may run in another thread, so it must not use the GPU or change any setting."""
        raise NotImplementedError

    def look_ahead(self, batch: Batch) -> None:
        # One batch is about to run, and any before it was dropped after a failure.
        self._ahead = dict(list(self._ahead.items())[-1:])
        self._ahead[batch.to_bytes()] = _builder().submit(self.build_graphs, batch)

    def graphs(self, batch: Batch) -> Any:
        started = self._ahead.pop(batch.to_bytes(), None) if self._ahead else None
        return started.result() if started else self.build_graphs(batch)


@functools.cache
def _builder() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)


class SeededAdapter(TorchAdapter):
    """For a model that draws random edge frames: no energy depends on the calls before it."""

    def plain(self, atoms: Atoms) -> float:
        with _OwnGenerator():
            return super().plain(atoms)

    def forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        with _OwnGenerator():
            return self.seeded_forward(structures)

    def seeded_forward(self, structures: Sequence[Atoms]) -> Iterable[float]:
        raise NotImplementedError


class _OwnGenerator(TorchFunctionMode):
    """Draw this thread's uniform numbers from a fixed seed, and leave the process's generators."""

    def __init__(self) -> None:
        super().__init__()
        self._generator = functools.cache(lambda device: torch.Generator(device).manual_seed(0))

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        empty = {torch.rand: torch.empty, torch.rand_like: torch.empty_like}.get(func)
        if empty is None or "generator" in (kwargs or {}):
            return func(*args, **kwargs or {})
        drawn = empty(*args, **kwargs or {})
        return drawn.uniform_(generator=self._generator(drawn.device))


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


def downloaded(name: str, fetch: Callable[[], Any]) -> Path:
    """The file that `fetch` once gave. Some loaders ask their server even for what they have."""
    link = download_folder() / re.sub(r"[^\w.-]", "_", name)
    if not link.exists():
        link.unlink(missing_ok=True)  # The makers' cache was emptied.
        link.symlink_to(Path(fetch()).absolute())
    return link.readlink()


def totals(atom_energies: Any, sizes: Sequence[int]) -> list[float]:
    """Sum each structure's atoms in float64, so that its batch-mates cannot round it."""
    parts = atom_energies.detach().cpu().double().flatten().split(list(sizes))
    return [float(part.sum()) for part in parts]


def with_forces(energies: Sequence[float], forces: Any, batch: Batch) -> list[tuple[float, Any]]:
    """Each structure's energy, and its rows of the batch's forces."""
    rows = forces.detach().cpu().split(batch.sizes.tolist())
    return [(energy, own.numpy()) for energy, own in zip(energies, rows, strict=True)]


def installed_kernels() -> dict[str, Any]:
    """The option by which MACE and SevenNet take the first that is here."""
    libraries = {"cuequivariance_ops_torch": "enable_cueq", "openequivariance": "enable_oeq"}
    return next(({option: True} for name, option in libraries.items() if is_installed(name)), {})
