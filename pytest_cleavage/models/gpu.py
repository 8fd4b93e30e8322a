"""In the model process: whether the framework can use the GPU that it was given."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

from pytest_cleavage.core.errors import CleavageError

#: Where batches start on a GPU. The engine halves this until a batch fits.
BATCH_EDGES = 400_000

_SEES_GPU: dict[str, Callable[[Any], bool]] = {
    "torch": lambda torch: torch.cuda.is_available(),
    "jax": lambda jax: jax.default_backend() == "gpu",
    "tensorflow": lambda tf: bool(tf.config.list_physical_devices("GPU")),
}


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
