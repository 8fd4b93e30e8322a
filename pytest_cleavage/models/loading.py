"""From a registry entry, a factory or a calculator to a backend in this process."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from ase.data import chemical_symbols

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models import gpu, torch_state
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.backend import LocalBackend
from pytest_cleavage.models.errors import MissingPackage
from pytest_cleavage.models.factories import call_factory, import_factory
from pytest_cleavage.models.installed import is_installed
from pytest_cleavage.models.provenance import code_digest, provenance
from pytest_cleavage.models.spec import Family, ModelInfo, ModelSpec, Provenance


def load(spec: ModelSpec, families: Mapping[str, Family], device: str) -> LocalBackend:
    """`device` is `cpu`, `cuda`, or `auto` for a GPU that is used if the framework sees it."""
    if spec.checkpoint_is_missing:
        raise CleavageError(f"There is no checkpoint at {spec.checkpoint}.")
    family = families[spec.family] if spec.family else None
    if family and not is_installed(family.module):
        raise _missing_package(family, f"The package {family.module} is not installed.")
    if family:
        _adapter_class(family)  # GRACE must be imported before its framework is.
    target = gpu.settle(device, family.framework if family else None)
    if spec.factory:
        made = call_factory(import_factory(spec.factory), spec, target)
        adapter, family = _adapt(made, family, families)
    else:
        assert family is not None
        kind = _adapter_class(family)
        calculator = kind.load(spec, target)
        adapter = kind(calculator) if kind.understands(calculator) else Adapter(calculator)

    def describe(adapter: Adapter) -> ModelInfo:
        info = _describe(spec, adapter, family, target)
        return replace(info, code_digest=code_digest(spec, adapter, family))

    backend = LocalBackend(adapter, describe, print_tracebacks=True)
    if device == "cuda" and backend.info.device != "cuda":
        raise CleavageError(f"A GPU was asked for, but the model is on the {backend.info.device}.")
    if not spec.factory:
        _check_honoured(spec, adapter, backend.info.provenance)
    return backend


@contextmanager
def borrow(model: Any, spec: ModelSpec, families: Mapping[str, Family]) -> Iterator[LocalBackend]:
    """A backend for the caller's own calculator or adapter, which is left as it was found."""
    adapter, family = _adapt(model, None, families)
    modules = torch_state.held_modules(model)
    on_gpu = any(weights.is_cuda for module in modules for weights in module.parameters())

    def describe(adapter: Adapter) -> ModelInfo:
        return _describe(spec, adapter, family, "cuda" if on_gpu else "cpu")

    with (
        _results_restored(adapter.calculator),
        torch_state.paused_training(model),
        closing(LocalBackend(adapter, describe)) as backend,
    ):
        yield backend


@contextmanager
def _results_restored(calculator: Any) -> Iterator[None]:
    """ASE answers from these attributes while the atoms are unchanged."""
    attributes = getattr(calculator, "__dict__", {})
    saved = {name: attributes[name] for name in ("atoms", "results") if name in attributes}
    try:
        yield
    finally:
        for name in ("atoms", "results"):
            attributes.pop(name, None)
        attributes.update(saved)


def _describe(spec: ModelSpec, adapter: Adapter, family: Family | None, device: str) -> ModelInfo:
    device = adapter.device() or device
    numbers = adapter.atomic_numbers()
    elements = spec.elements or [chemical_symbols[n] for n in (() if numbers is None else numbers)]
    return ModelInfo(
        provenance=provenance(spec, adapter, family),
        shortcuts=frozenset(adapter.shortcuts if spec.shortcuts is None else spec.shortcuts),
        elements=frozenset(map(str, elements)) or None,
        device=device,
        cutoff=float(adapter.cutoff),
        batch_edges=adapter.cpu_batch_edges if device == "cpu" else gpu.BATCH_EDGES,
    )


def _adapter_class(family: Family) -> type[Adapter]:
    module, _, name = family.adapter.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError as error:
        raise _missing_package(family, f"{family.module} does not fit here: {error}.") from error


def _missing_package(family: Family, problem: str) -> MissingPackage:
    return MissingPackage(
        f"{problem} Run\n  {family.install_command(sys.executable)}\n"
        "or add --cleavage-isolate, or name another interpreter with --cleavage-python."
    )


def _check_honoured(spec: ModelSpec, adapter: Adapter, loaded: Provenance) -> None:
    """Some loaders ignore a setting that their family does not have."""
    if spec.head and loaded.head is None and spec.head.lower() != "default":
        raise CleavageError(f"These weights have no heads, so none is called {spec.head!r}.")
    if spec.dtype and loaded.dtype != spec.dtype and not adapter.weights_set_dtype:
        raise CleavageError(f"This family runs in {loaded.dtype}, not in {spec.dtype}.")


def _adapt(
    made: Any, declared: Family | None, families: Mapping[str, Family]
) -> tuple[Adapter, Family | None]:
    if isinstance(made, Adapter):
        return made, declared
    if declared:
        return _adapter_class(declared)(made), declared
    # A subclass or a patched method may change the energy, so only the exact class counts.
    exact = f"{type(made).__module__}.{type(made).__qualname__}"
    patched = {"calculate", "get_potential_energy", "get_property"} & set(
        getattr(made, "__dict__", ())
    )
    for family in families.values():
        if exact in family.calculators and not patched:
            with suppress(MissingPackage):  # A release that the adapter does not fit runs plain.
                kind = _adapter_class(family)
                if kind.understands(made):
                    return kind(made), family
    return Adapter(made), None
