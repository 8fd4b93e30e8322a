"""What users of an ASE calculator rely on. None of it needs a reference.

The cases run in the model's process, which may have no more than Python 3.10, numpy and ase.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np
from ase.data import chemical_symbols

from pytest_cleavage.contract import (
    derivatives,
    invariance,
    jumps,
    properties,
    reach,
    state,
    structures,
)
from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.contract.subject import Subject
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.errors import ModelError, one_line
from pytest_cleavage.models.task import ENERGIES

#: Each is one request to the model's process: its check, and the function that makes its cases.
PARTS: dict[str, tuple[str, Callable[[Subject], Iterable[Outcome]]]] = {
    "other cells": ("invariance", invariance.other_cells),
    "open axes": ("invariance", invariance.open_axes),
    "changes in place": ("state", state.memory),
    "unwrapped atoms": ("state", state.inputs),
    "its properties": ("properties", properties.declared),
    **{
        f"the {kind} crystal": ("gradient", functools.partial(derivatives.crystal, kind))
        for kind in structures.KINDS
    },
    "a short bond": ("gradient", derivatives.short_bonds),
    "a stretched crystal": ("jump", jumps.stretched),
    "lone atoms": ("fragments", reach.fragments),
    "close atoms": ("holes", reach.holes),
}


def elements_answered(backend: Backend) -> list[str]:
    """Up to plutonium, those for which a calculator that does not list its own gives an energy."""
    found = []
    for symbol in chemical_symbols[1:95]:
        crystal = Structure.of(structures.close_packed([symbol], 1.2))
        with suppress(ModelError):
            if math.isfinite(backend.run(ENERGIES, Batch.of([crystal])).energies[0]):
                found.append(symbol)
    return found


def examine(backend: Backend, elements: Sequence[str], part: str) -> list[Outcome]:
    try:
        return backend.call(_in_model_process, elements, backend.info.provenance.rounding, part)
    except ModelError as error:
        return [Outcome.of(PARTS[part][0], f"surviving {part}", math.inf, one_line(str(error)))]


def _in_model_process(
    adapter: Adapter,
    on_progress: Callable[[], None],
    elements: Sequence[str],
    rounding: float,
    part: str,
) -> list[Outcome]:
    with np.errstate(all="ignore"):
        return list(PARTS[part][1](Subject(adapter, on_progress, elements, rounding)))
