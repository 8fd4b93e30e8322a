"""What the adapters of PyTorch models share."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import torch

from pytest_cleavage.models.adapter import Adapter


class TorchAdapter(Adapter):
    #: The network, which a subclass sets.
    module: Any
    head: str | None = None

    def identity(self) -> dict[str, str | None]:
        # Hashing what was loaded, not a file, also covers factories and makers' caches.
        digest = hashlib.sha256()
        for name, tensor in sorted(self.module.state_dict().items()):
            if torch.is_tensor(tensor):
                digest.update(name.encode())
                digest.update(tensor.detach().cpu().double().numpy().tobytes())
        dtype = str(next(self.module.parameters()).dtype).removeprefix("torch.")
        return {"weights": digest.hexdigest(), "head": self.head, "dtype": dtype}

    def device(self) -> str:
        return next(self.module.parameters()).device.type

    def free_memory(self) -> None:
        torch.cuda.empty_cache()


def totals(atom_energies: Any, sizes: Sequence[int]) -> list[float]:
    """Sum each structure's atoms in float64, so that its batch-mates cannot round it."""
    parts = atom_energies.detach().cpu().double().flatten().split(list(sizes))
    return [float(part.sum()) for part in parts]
