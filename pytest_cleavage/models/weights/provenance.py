"""In the model process: which weights, packages and code gave the numbers."""

from __future__ import annotations

import functools
import hashlib
import importlib.metadata
import sys
import sysconfig
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.spec import Family, ModelSpec, Provenance
from pytest_cleavage.models.weights import find_weights

_FRAMEWORKS = {"torch", "jax", "tensorflow", "e3nn", "e3nn_jax"}


def provenance(spec: ModelSpec, adapter: Adapter, family: Family | None) -> Provenance:
    facts: dict[str, Any] = {"weights": None, "head": spec.head, "dtype": spec.dtype}
    facts |= adapter.identity()
    inferred = find_weights.identity(adapter.calculator) if facts["weights"] is None else {}
    if facts["weights"] is None and Path(spec.checkpoint or "").is_file():
        digest = hashlib.sha256(Path(spec.checkpoint or "").read_bytes()).hexdigest()
        facts["file" if inferred else "weights"] = digest
    elif "dtype" not in inferred:  # Plain arrays may be any constants, unless a file was loaded.
        inferred = {}
    facts |= inferred
    names = {"ase", "numpy", *_own_packages(spec, adapter, family), *_FRAMEWORKS & set(sys.modules)}
    known = {name: facts.pop(name, None) for name in ("weights", "head", "dtype", "parameters")}
    return Provenance(
        **known,
        weights_inferred=bool(inferred),
        packages=dict(_versions(frozenset(names))),
        details=facts,
    )


def code_digest(spec: ModelSpec, adapter: Adapter, family: Family | None) -> str:
    """A hash of the loaded source of the model's own packages, and of all that is not installed.

    Installed libraries are known by their versions, but the code under test changes without one.
    """
    return _source_digest(frozenset(_own_packages(spec, adapter, family)))


@functools.cache  # Running one checkpoint imports more modules, and the next has the same code.
def _source_digest(own: Collection[str]) -> str:
    stdlib = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib"))
    digest = hashlib.sha256()
    for name, module in sorted(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        package = name.partition(".")[0]
        if not isinstance(path, str) or package in ("pytest_cleavage", "__main__", "__mp_main__"):
            continue
        is_installed = path.startswith(stdlib) or "-packages/" in path
        if package in own or not is_installed:
            with suppress(OSError):
                digest.update(name.encode() + Path(path).read_bytes())
    return digest.hexdigest()


def _own_packages(spec: ModelSpec, adapter: Adapter, family: Family | None) -> set[str]:
    modules = [type(adapter.calculator).__module__, *([family.module] if family else [])]
    if spec.factory and not spec.factory.rpartition(":")[0].endswith(".py"):
        modules.append(spec.factory.rpartition(":")[0])
    return {module.partition(".")[0] for module in modules} - {"pytest_cleavage"}


@functools.cache  # Finding a module's distribution reads every installed one's list of files.
def _versions(modules: Collection[str]) -> Mapping[str, str]:
    owners, versions = importlib.metadata.packages_distributions(), {}
    for name in sorted({owner for module in modules for owner in owners.get(module, [module])}):
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions
