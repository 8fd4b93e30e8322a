"""Find the weights that any calculator holds: PyTorch's modules, or JAX's arrays.

Nothing here imports a framework: a calculator that holds weights has already done so.
"""

from __future__ import annotations

import functools
import hashlib
import sys
import types
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_cleavage.models.weights import torch_state

#: How many attributes, containers and closures may lie between a calculator and its weights.
_DEPTH = 5
_MOST_ITEMS = 100
#: Their objects are modules, which are hashed whole, or structures, caches and tools.
_WITHOUT_LOOSE_WEIGHTS = {"torch", "jax", "jaxlib", "pymatgen", "logging", "threading"}


def modules(calculator: Any) -> list[Any]:
    """The outermost PyTorch modules, in the order of the calculator's attributes."""
    torch: Any = sys.modules.get("torch")
    if not hasattr(torch, "nn"):
        return []
    return _search(calculator, lambda item: [item] if isinstance(item, torch.nn.Module) else [])


def arrays(calculator: Any) -> list[Any]:
    """The JAX arrays of real numbers. Whole numbers are indices, keys and counters."""
    jax: Any = sys.modules.get("jax")
    if not hasattr(jax, "Array"):
        return []

    def in_tree(item: Any) -> list[Any]:
        with suppress(TypeError, ValueError):  # JAX sorts a dictionary's keys, which may not sort.
            found = [leaf for leaf in jax.tree.leaves(item) if isinstance(leaf, jax.Array)]
            return [leaf for leaf in found if jax.numpy.issubdtype(leaf.dtype, jax.numpy.floating)]
        return []

    return _search(calculator, in_tree)


def identity_of(weights: Iterable[Any]) -> dict[str, Any]:
    """The hash, dtype and count of some arrays."""
    found = [np.asarray(array) for array in weights]
    return {
        "weights": hashlib.sha256(b"".join(array.tobytes() for array in found)).hexdigest(),
        "dtype": str(max(found, key=np.size).dtype),
        "parameters": sum(array.size for array in found),
    }


def identity(calculator: Any) -> dict[str, Any]:
    """The weights' hash, and a framework's dtype and count. Empty if some may be hidden."""
    found: dict[str, Any] = {}
    try:
        if layers := modules(calculator):
            found = torch_state.identity(layers)
        elif leaves := arrays(calculator):
            found = identity_of(leaves)
        loose = [array for each in _search(calculator, _loose) for array in each]
    except (RuntimeError, TypeError):  # Quantised weights, say, cannot be read.
        return {}
    if not found.get("parameters"):
        found = {}
    if loose:
        parts = [found.get("weights", "").encode(), *(array.tobytes() for array in loose)]
        found["weights"] = hashlib.sha256(b"".join(parts)).hexdigest()
    return found


def _loose(item: Any) -> list[list[np.ndarray]]:
    """The numbers that could be weights outside any module. Raises TypeError if they are hidden.

    A lone number is taken for a setting, which is part of the code.
    """
    package = type(item).__module__.partition(".")[0]
    values = list(item.values()) if isinstance(item, dict) else item
    if package == "torch" and hasattr(item, "detach"):
        values = item.detach().cpu().double().numpy()
    elif isinstance(values, list | tuple) and values and all(isinstance(x, float) for x in values):
        values = np.array(values)
    if isinstance(values, np.ndarray):
        return [[values.astype(float)] if values.dtype.kind == "f" and values.size > 1 else []]
    is_ase_tool = package == "ase" and not hasattr(item, "get_potential_energy")
    if package in _WITHOUT_LOOSE_WEIGHTS or is_ase_tool or hasattr(item, "state_dict"):
        return [[]]
    is_opaque = not hasattr(item, "__dict__") and package not in sys.stdlib_module_names
    if package == "ctypes" or (is_opaque and not isinstance(item, tuple | np.generic)):
        raise TypeError(f"a {type(item).__name__} may hold weights")
    return []


def device(calculator: Any) -> str | None:
    """`cuda` if any of the weights are on a GPU, `cpu` if none are, or None if none are found."""
    on_gpu = [weights.is_cuda for module in modules(calculator) for weights in module.parameters()]
    on_gpu += [each.platform == "gpu" for array in arrays(calculator) for each in array.devices()]
    return None if not on_gpu else "cuda" if any(on_gpu) else "cpu"


def _search(calculator: Any, pick: Callable[[Any], list[Any]]) -> list[Any]:
    found: dict[int, Any] = {}
    seen, level = {}, [calculator]
    for _ in range(_DEPTH + 1):
        below = []
        for item in level:
            if id(item) not in seen:
                seen[id(item)] = item
                picked = pick(item)
                found |= {id(each): each for each in picked}
                below += [] if picked else _members(item)
        level = below
    return list(found.values())


def _members(item: Any) -> list[Any]:
    if isinstance(item, (types.ModuleType, type)):
        return []
    if isinstance(item, (list, tuple)):
        return list(item[:_MOST_ITEMS])
    if isinstance(item, dict):
        return list(item.values())[:_MOST_ITEMS]
    if isinstance(item, functools.partial):
        return [item.func, *item.args, *item.keywords.values()]
    if isinstance(item, types.MethodType):
        return [item.__self__]
    attributes = getattr(item, "__dict__", {})
    # ASE keeps the last call's input and output under these two names.
    members = [value for name, value in attributes.items() if name not in ("atoms", "results")]
    for cell in (isinstance(item, types.FunctionType) and item.__closure__) or ():
        with suppress(ValueError):  # The variable has no value yet.
            members.append(cell.cell_contents)
    return members[:_MOST_ITEMS]
