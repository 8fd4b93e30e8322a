"""In the model process: whether the framework can use the GPU that it was dealt."""

from __future__ import annotations

import importlib
import importlib.util
import re
from collections.abc import Callable
from typing import Any

from pytest_cleavage.errors import CleavageError

#: Where batches start on a GPU. The engine halves this until a batch fits.
BATCH_EDGES = 400_000

_SEES_GPU: dict[str, Callable[[Any], bool]] = {
    "torch": lambda torch: torch.cuda.is_available(),
    "jax": lambda jax: jax.default_backend() == "gpu",
    "tensorflow": lambda tf: bool(tf.config.list_physical_devices("GPU")),
}
# PyTorch, Warp, XLA, cuBLAS and Python each word it differently.
_OUT_OF_MEMORY = re.compile(
    r"out ?of ?memory|failed to allocate|can't allocate memory|resource_?exhausted"
    r"|alloc_failed|memoryerror",
    re.IGNORECASE,
)


def settle(device: str, framework: str | None) -> str:
    """Turn `cpu`, `cuda` or `auto` into `cpu` or `cuda`. A factory's framework is not known."""
    if device == "cpu":
        return device
    names = [framework] if framework else [n for n in _SEES_GPU if importlib.util.find_spec(n)]
    if not names or any(_SEES_GPU[name](importlib.import_module(name)) for name in names):
        return "cuda"
    if device == "auto":
        return "cpu"
    raise CleavageError(f"A GPU was asked for, but this build of {' or '.join(names)} sees none.")


def is_out_of_memory(message: str) -> bool:
    return bool(_OUT_OF_MEMORY.search(message))
