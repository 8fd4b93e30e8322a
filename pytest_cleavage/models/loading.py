"""From a registry entry, a factory or a calculator to a backend in this process."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ase.data import chemical_symbols

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.backend import LocalBackend
from pytest_cleavage.models.catalogue import wrong_file
from pytest_cleavage.models.catalogue.installed import is_installed
from pytest_cleavage.models.errors import MissingPackage, WrongFile, classify
from pytest_cleavage.models.factories import call_factory, import_factory, is_torchsim_model
from pytest_cleavage.models.process import gpu
from pytest_cleavage.models.spec import (
    CELLS,
    CPU_KERNELS,
    GPU_KERNELS,
    NO_BACKWARD,
    SPEED_UPS,
    Family,
    ModelInfo,
    ModelSpec,
    Provenance,
)
from pytest_cleavage.models.weights import borrowing, find_weights
from pytest_cleavage.models.weights.provenance import code_digest, provenance


def import_family(spec: ModelSpec, families: Mapping[str, Family]) -> Family | None:
    if spec.checkpoint_is_missing:
        raise CleavageError(f"There is no checkpoint at {spec.checkpoint}.")
    family = families[spec.family] if spec.family else None
    if family and not is_installed(family.module):
        raise _missing_package(family, f"The package {family.module} is not installed.")
    if family:
        _adapter_class(family)  # GRACE must be imported before its framework is.
    return family


def load(
    spec: ModelSpec, families: Mapping[str, Family], device: str, gpu_share: float = 1.0
) -> LocalBackend:
    """`device` is `cpu`, `cuda`, or `auto` for a GPU that is used if the framework can."""
    family = import_family(spec, families)
    why_cpu = "" if device == "cpu" else gpu.why_unusable(family.framework if family else None)
    if why_cpu and device == "cuda":
        raise CleavageError(f"A GPU was asked for, but {why_cpu}")
    target = "cpu" if device == "cpu" or why_cpu else "cuda"
    takes_device = True
    if spec.factory:
        factory = import_factory(spec.factory)
        takes_device = "device" in inspect.signature(factory).parameters
        adapter, family = _adapt(call_factory(factory, spec, target), family, families)
    else:
        assert family is not None
        adapter = _load_by_family(spec, family, target)
    found = adapter.device() or find_weights.device(adapter.calculator)
    if not (found or takes_device):  # Nothing says that it could use a GPU, unless it does.
        target, why_cpu = "cuda" if target == "cuda" and gpu.is_in_use() else "cpu", ""
    speed_up, quicker = _speed_up(spec, adapter, found or target)

    def describe(adapter: Adapter) -> ModelInfo:
        info = _describe(spec, adapter, family, found or target, speed_up, gpu_share)
        return replace(info, code_digest=code_digest(spec, adapter, family), why_cpu=why_cpu)

    backend = LocalBackend(adapter, describe, print_tracebacks=True, quicker=quicker)
    if device == "cuda" and backend.info.device != "cuda":
        advice = (
            "" if takes_device else " Give its factory a `device` parameter, if it can use one."
        )
        raise CleavageError(f"A GPU was asked for, but the model is on the CPU.{advice}")
    if not spec.factory:
        _check_honoured(spec, adapter, backend.info.provenance)
    return backend


def _load_by_family(spec: ModelSpec, family: Family, device: str) -> Adapter:
    kind, path = _adapter_class(family), Path(spec.checkpoint or "")
    try:
        made = kind.load(spec, device)
    except Exception as error:
        what = str(error) if isinstance(error, WrongFile) else None
        if isinstance(error, CleavageError) and not what:
            raise
        if what := wrong_file.describe(path, spec.family or "") or what:
            raise CleavageError(f"{path.name} is {what}. {family.checkpoint_advice}") from None
        raise
    return kind(made) if kind.understands(made) else Adapter(made)


def _declared(spec: ModelSpec, adapter: Adapter) -> frozenset[str]:
    # The probes and the audit take these from an unknown calculator that they do not hold for.
    own = CELLS if type(adapter) is Adapter else adapter.shortcuts
    return frozenset(own if spec.shortcuts is None else spec.shortcuts)


def _speed_up(spec: ModelSpec, adapter: Adapter, device: str) -> tuple[str | None, Adapter | None]:
    """The one that is declared and can be had here, with the adapter that gives it."""
    offers = {
        NO_BACKWARD: lambda: _without_backward(adapter),
        CPU_KERNELS: lambda: adapter.with_cpu_kernels() if device == "cpu" else None,
        GPU_KERNELS: lambda: _with_gpu_kernels(spec, adapter) if device == "cuda" else None,
    }
    for name, offer in offers.items():
        if name in _declared(spec, adapter) and (quicker := offer()):
            return name, quicker
    return None, None


def _with_gpu_kernels(spec: ModelSpec, adapter: Adapter) -> Adapter | None:
    """A second copy of the model, so that the audit can hold it against the first."""
    kind = type(adapter)
    if (
        spec.factory
        or not (options := kind.accelerating_options())
        or options.keys() & spec.options
    ):
        return None
    try:
        return kind(kind.load(replace(spec, options=spec.options | options), "cuda"))
    except Exception as error:
        print(f"Going without {', '.join(options)}: {classify(error)}", file=sys.stderr)
        return None


def _without_backward(adapter: Adapter) -> Adapter | None:
    if type(adapter) is not Adapter or not find_weights.modules(adapter.calculator):
        return None
    from pytest_cleavage.models.speed_ups.no_backward import NoBackward  # It imports torch.

    return NoBackward(adapter.calculator)


@contextmanager
def borrow(model: Any, spec: ModelSpec, families: Mapping[str, Family]) -> Iterator[LocalBackend]:
    """A backend for the caller's own calculator or adapter, which is left as it was found."""
    with borrowing.left_as_it_was(model):
        adapter, family = _adapt(model, None, families)
        device = adapter.device() or find_weights.device(adapter.calculator) or "cpu"
        speed_up, quicker = _speed_up(spec, adapter, device)

        def describe(adapter: Adapter) -> ModelInfo:
            return _describe(spec, adapter, family, device, speed_up)

        with (
            borrowing.results_restored(adapter.calculator),
            closing(LocalBackend(adapter, describe, quicker=quicker)) as backend,
        ):
            yield backend


def _describe(
    spec: ModelSpec,
    adapter: Adapter,
    family: Family | None,
    device: str,
    speed_up: str | None,
    gpu_share: float = 1.0,
) -> ModelInfo:
    numbers = adapter.atomic_numbers()
    elements = spec.elements or [chemical_symbols[n] for n in (() if numbers is None else numbers)]
    info = ModelInfo(
        provenance=provenance(spec, adapter, family),
        shortcuts=_declared(spec, adapter) - (SPEED_UPS - {speed_up}),
        elements=frozenset(map(str, elements)) or None,
        device=device,
        cutoff=float(adapter.cutoff),
        batch_edges=adapter.cpu_batch_edges,
        is_unknown=type(adapter) is Adapter,
    )
    if device == "cpu":
        return info
    memory = adapter.available_memory(gpu_share)
    return replace(
        info,
        batch_edges=gpu.FIRST_BATCH_EDGES,
        most_batch_edges=int(gpu.MOST_BATCH_EDGES * (1 if memory else gpu_share)),
        memory=int(gpu.MEMORY_FRACTION * memory) if memory else None,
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
    if is_torchsim_model(made):
        declared = families.get("torchsim")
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
