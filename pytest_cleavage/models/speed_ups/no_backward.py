"""Energies from any PyTorch calculator, without the backward pass that it makes for its forces."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.adapter import Adapter

#: A share of each cell vector. The atoms are moved by it, so that a cache in the calculator never
#: holds the missing forces under a structure that someone will ask for.
_SHIFT = 1.3e-3


class NoBackward(Adapter):
    """All of the calculator's own code runs, but its derivatives by positions and strain are NaN.

    So an energy that needs them is NaN too, and the probes and the audit then refuse the shortcut.
    """

    def __init__(self, calculator: Any) -> None:
        super().__init__(calculator)
        self._mode = _SkipDerivatives()

    def forward_batch(self, batch: Batch) -> Iterable[float]:
        with _without_compiling(), self._mode:
            energies = [self.plain(_shifted(structure).atoms()) for structure in batch]
        if not self._mode.has_skipped:
            raise CleavageError("the calculator makes no backward pass that can be skipped")
        return energies


class _SkipDerivatives(TorchFunctionMode):
    has_skipped = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is torch.autograd.grad and _are_geometry(args[1]):
            self.has_skipped = True
            return tuple(torch.full_like(each, torch.nan) for each in args[1])
        return func(*args, **kwargs or {})


def _are_geometry(inputs: Sequence[Any]) -> bool:
    """Not weights or charges, which a calculator might go on to keep."""
    is_plain = all(type(each) is torch.Tensor for each in inputs)
    return is_plain and any(each.dim() > 1 and each.shape[-1] == 3 for each in inputs)


def _shifted(structure: Structure) -> Structure:
    positions = (structure.fractional + _SHIFT) % 1 @ structure.cell
    return Structure(structure.numbers, positions, structure.cell)


def _without_compiling() -> AbstractContextManager[Any]:
    """`torch.compile` would compile the model again for the mode, which can take minutes."""
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("force_eager")
    return nullcontext()
