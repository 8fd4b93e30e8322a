"""In the model process: from a registry entry or a factory to a loaded adapter."""

from __future__ import annotations

import hashlib
import importlib
import importlib.metadata
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ase.data import chemical_symbols

from pytest_cleavage.errors import CleavageError
from pytest_cleavage.models import gpu
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.installed import is_installed
from pytest_cleavage.models.spec import Family, ModelInfo, ModelSpec


def load(spec: ModelSpec, families: Mapping[str, Family], device: str) -> tuple[Adapter, ModelInfo]:
    """`device` is `cpu`, `cuda`, or `auto` for a GPU that is used if the framework sees it."""
    if spec.checkpoint_is_missing:
        raise CleavageError(f"There is no checkpoint at {spec.checkpoint}.")
    family = families[spec.family] if spec.family else None
    if family and not is_installed(family.module):
        raise _needs_install(family, f"The package {family.module} is not installed.")
    if family:
        _adapter_class(family)  # GRACE must be imported before its framework is.
    target = gpu.settle(device, family.framework if family else None)
    if spec.factory:
        factory = import_factory(spec.factory)
        made = call_factory(factory, spec, target)
        adapter, family = _adapt(made, family, families)
    else:
        assert family is not None
        kind = _adapter_class(family)
        calculator = kind.load(spec, target)
        adapter = kind(calculator) if kind.understands(calculator) else Adapter(calculator)
    target = adapter.device() or target
    if device == "cuda" and target != "cuda":
        raise CleavageError(f"A GPU was asked for, but the model was put on the {target}.")
    provenance = _provenance(spec, adapter, family)
    if not spec.factory:
        _check_honoured(spec, adapter, provenance)
    numbers = adapter.atomic_numbers()
    elements = spec.elements or (numbers and [chemical_symbols[number] for number in numbers])
    return adapter, ModelInfo(
        provenance=provenance,
        shortcuts=frozenset(adapter.shortcuts if spec.shortcuts is None else spec.shortcuts),
        elements=frozenset(map(str, elements)) if elements else None,
        device=target,
        cutoff=float(adapter.cutoff),
        batch_edges=adapter.cpu_batch_edges if target == "cpu" else gpu.BATCH_EDGES,
    )


def _adapter_class(family: Family) -> type[Adapter]:
    module, _, name = family.adapter.partition(":")
    try:
        return getattr(importlib.import_module(f"pytest_cleavage.models.families.{module}"), name)
    except ImportError as error:
        raise _needs_install(family, f"{family.module} does not fit here: {error}.") from error


def _needs_install(family: Family, problem: str) -> CleavageError:
    return CleavageError(
        f"{problem} Run\n  {family.install_command(sys.executable)}\n"
        "or add --cleavage-isolate, or name another interpreter with --cleavage-python."
    )


def _check_honoured(spec: ModelSpec, adapter: Adapter, loaded: Mapping[str, Any]) -> None:
    """Some loaders ignore a setting that their family does not have."""
    if spec.head and loaded["head"] is None and spec.head.lower() != "default":
        raise CleavageError(f"These weights have no heads, so none is called {spec.head!r}.")
    if spec.dtype and loaded["dtype"] != spec.dtype and not adapter.weights_set_dtype:
        raise CleavageError(f"This family runs in {loaded['dtype']}, not in {spec.dtype}.")


def import_factory(reference: str) -> Callable[..., Any]:
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        # As for a script, the file's neighbours can be imported.
        sys.path.insert(0, str(Path(source).parent))
        found = importlib.util.spec_from_file_location("_cleavage_factory", source)
        assert found is not None and found.loader is not None
        factory: Any = importlib.util.module_from_spec(found)
        sys.modules[found.name] = factory
        found.loader.exec_module(factory)
    else:
        factory = importlib.import_module(source)
    for part in name.split("."):
        factory = getattr(factory, part, None)
    if not callable(factory):
        raise CleavageError(f"{source} has no function {name}.")
    return factory


def call_factory(factory: Callable[..., Any], spec: ModelSpec, device: str) -> Any:
    # A bare **kwargs does not count: it could swallow a checkpoint and test the wrong weights.
    takes = inspect.signature(factory).parameters
    keywords = dict(spec.options)
    if "device" in takes:
        keywords["device"] = device
    for key, value in (("checkpoint", spec.checkpoint), ("head", spec.head), ("dtype", spec.dtype)):
        if value is not None:
            if key not in takes:
                raise CleavageError(f"{spec.factory} has no `{key}` parameter to take {value}.")
            keywords[key] = value
    made = factory(**keywords)
    if not isinstance(made, Adapter) and not hasattr(made, "get_potential_energy"):
        raise CleavageError(
            f"{spec.factory} returned {type(made).__name__}, which is not an ASE calculator."
        )
    return made


def _adapt(
    made: Any, declared: Family | None, families: Mapping[str, Family]
) -> tuple[Adapter, Family | None]:
    if isinstance(made, Adapter):
        return made, declared
    if declared:
        return _adapter_class(declared)(made), declared
    # A subclass or a patched method may change the energy, so only the exact class counts.
    exact = f"{type(made).__module__}.{type(made).__qualname__}"
    patched = {"calculate", "get_potential_energy", "get_property"} & set(vars(made))
    for family in families.values():
        if exact in family.calculators and not patched:
            with suppress(CleavageError):  # A release that the adapter does not fit runs plain.
                kind = _adapter_class(family)
                if kind.understands(made):
                    return kind(made), family
    return Adapter(made), None


def _provenance(spec: ModelSpec, adapter: Adapter, family: Family | None) -> dict[str, Any]:
    provenance: dict[str, Any] = {"weights": None, "head": spec.head, "dtype": spec.dtype}
    provenance |= adapter.identity()
    if provenance["weights"] is None and Path(spec.checkpoint or "").is_file():
        provenance["weights"] = hashlib.sha256(Path(spec.checkpoint or "").read_bytes()).hexdigest()
    modules = {"ase", "numpy", type(adapter.calculator).__module__.partition(".")[0]}
    modules |= {"torch", "jax", "tensorflow", "e3nn", "e3nn_jax"} & set(sys.modules)
    if family:
        modules.add(family.module.partition(".")[0])
    owners = importlib.metadata.packages_distributions()
    provenance["packages"] = {}
    for name in sorted({owner for module in modules for owner in owners.get(module, [module])}):
        with suppress(importlib.metadata.PackageNotFoundError):
            provenance["packages"][name] = importlib.metadata.version(name)
    return provenance
