"""Use the caller's own model, and leave it and the process as they were."""

from __future__ import annotations

import copy
import io
import random
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

from pytest_cleavage.models.weights import find_weights, torch_state

#: Two calls at once would each put back what the other had changed, so they take turns.
_TURN = threading.RLock()
#: The threads of these packages only show output, and draw no random numbers.
_ONLY_OUTPUT = ("tqdm", "ipykernel", "IPython")


@contextmanager
def left_as_it_was(model: Any) -> Iterator[None]:
    with _TURN, ExitStack() as stack:
        stack.enter_context(_generators_restored())
        if "torch" in sys.modules:
            stack.enter_context(torch_state.paused_training(find_weights.modules(model)))
        yield


@contextmanager
def results_restored(calculator: Any) -> Iterator[None]:
    """ASE answers from these attributes while the atoms are unchanged."""
    attributes = getattr(calculator, "__dict__", {})
    saved = {name: attributes[name] for name in ("atoms", "results") if name in attributes}
    if isinstance(results := saved.get("results"), dict):
        # A calculator within this one may have the same results, and write over them.
        saved["results"] = {name: copy.copy(value) for name, value in results.items()}
    try:
        yield
    finally:
        for name in ("atoms", "results"):
            attributes.pop(name, None)
        attributes.update(saved)


@contextmanager
def hushed() -> Iterator[None]:
    """Drop a calculator's warnings about odd structures, unless another thread's could go too."""
    with ExitStack() as stack:
        if _is_alone():
            stack.enter_context(warnings.catch_warnings())
            stack.enter_context(redirect_stdout(io.StringIO()))
            stack.enter_context(redirect_stderr(io.StringIO()))
            warnings.simplefilter("ignore")
        yield


@contextmanager
def _generators_restored() -> Iterator[None]:
    """Undo the calculator's draws, unless another thread could then draw its numbers twice."""
    generators: list[tuple[Any, Any]] = [
        (random.getstate, random.setstate),
        (np.random.get_state, np.random.set_state),
    ]
    if torch := sys.modules.get("torch"):
        generators.append((torch.get_rng_state, torch.set_rng_state))
        if torch.cuda.is_initialized():
            generators.append((torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all))
    seed = torch.initial_seed if torch else lambda: None
    was_alone, first_seed = _is_alone(), seed()
    states = [(restore, save()) for save, restore in generators]
    try:
        yield
    finally:
        # After a calculator that sets the seed, every thread's numbers would repeat anyway.
        if (was_alone and _is_alone()) or seed() != first_seed:
            for restore, state in states:
                restore(state)


def _is_alone() -> bool:
    others = set(threading.enumerate()) - {threading.current_thread()}
    return all(type(other).__module__.startswith(_ONLY_OUTPUT) for other in others)
