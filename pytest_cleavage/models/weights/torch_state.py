"""Identify PyTorch modules, and put back what using them changes.

Nothing here imports torch: a calculator that holds a module has already done so.
"""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def identity(modules: Sequence[Any]) -> dict[str, Any]:
    """The weights' hash, dtype and count. The hash is the same at any precision that holds them."""
    torch, digest = sys.modules["torch"], hashlib.sha256()
    for module in modules:
        for name, tensor in sorted(module.state_dict().items()):
            if torch.is_tensor(tensor):
                digest.update(name.encode())
                digest.update(tensor.detach().to_dense().cpu().double().numpy().tobytes())
    parameters = _parameters(modules)
    return {
        "weights": digest.hexdigest(),
        "dtype": str(parameters[0].dtype).removeprefix("torch.") if parameters else None,
        "parameters": sum(parameter.numel() for parameter in parameters),
    }


@contextmanager
def evaluation_mode(modules: Iterable[Any]) -> Iterator[None]:
    """Call `eval`, and afterwards give each layer the mode that it had."""
    modules = list(modules)
    modes = [(layer, layer.training) for module in modules for layer in module.modules()]
    try:
        for module in modules:
            module.eval()
        yield
    finally:
        for layer, training in modes:
            layer.training = training


@contextmanager
def weights_restored(module: Any) -> Iterator[None]:
    """For a block that overwrites the weights, as with their moving average."""
    with _values_restored(module.parameters()):
        yield


@contextmanager
def paused_training(modules: Sequence[Any]) -> Iterator[None]:
    """Evaluate modules that are being trained, and put back their modes, gradients and buffers.

    Autograd is on even if the caller has turned it off, since forces need it.
    """
    torch = sys.modules["torch"]
    gradients = [(parameter, parameter.grad) for parameter in _parameters(modules)]
    layers = [layer for module in modules for layer in module.modules()]
    buffers = [(layer, name, held) for layer in layers for name, held in layer._buffers.items()]
    try:
        for parameter, _ in gradients:
            parameter.grad = None
        with (
            _values_restored(held for *_, held in buffers if held is not None),
            torch.inference_mode(False),
            torch.enable_grad(),
            evaluation_mode(modules),
        ):
            yield
    finally:
        for parameter, gradient in gradients:
            parameter.grad = gradient
        for layer, name, held in buffers:  # A layer may have put a new tensor under the name.
            if getattr(layer, name, None) is not held:
                layer._buffers[name] = held


@contextmanager
def _values_restored(tensors: Iterable[Any]) -> Iterator[None]:
    torch = sys.modules["torch"]
    saved = [(tensor, tensor.detach().clone()) for tensor in tensors]
    try:
        yield
    finally:
        for tensor, values in saved:
            # An untouched tensor is not written to: it may be a view, or part of a live graph.
            if tensor.layout == torch.strided and not torch.equal(tensor, values):
                with torch.inference_mode(tensor.is_inference()):
                    if tensor.shape == values.shape:
                        tensor.data.copy_(values)
                    else:
                        tensor.data = values


def _parameters(modules: Iterable[Any]) -> list[Any]:
    return [parameter for module in modules for parameter in module.parameters()]
