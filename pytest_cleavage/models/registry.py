"""Models by name: the built-in ones, the user's own tables, and factories."""

from __future__ import annotations

import functools
import re
import shutil
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ase.data import atomic_numbers

from pytest_cleavage.errors import CleavageError, nearest
from pytest_cleavage.models.spec import SHORTCUTS, Family, ModelSpec

GATED_ADVICE = "accept their licence on huggingface.co and set HF_TOKEN."

_TEXT_KEYS = "family factory checkpoint head dtype python training licence guess".split()  # noqa: SIM905
_KEYS: dict[str, type] = {
    **dict.fromkeys(_TEXT_KEYS, str),
    **dict.fromkeys(["shortcuts", "elements", "aliases"], list),
    "options": dict,
    "gated": bool,
}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise CleavageError(f"{path}: {error}") from error


@functools.cache
def families() -> dict[str, Family]:
    tables = _read(Path(__file__).with_name("families.toml"))
    return {name: Family(**table) for name, table in tables.items()}


def known_models(root: Path) -> dict[str, ModelSpec]:
    """The built-in models, then those in `root`'s pyproject.toml, which win."""
    tables = _read(Path(__file__).with_name("registry.toml"))["models"]
    models = {name: ModelSpec(name, name, **table) for name, table in tables.items()}
    if (root / "pyproject.toml").is_file():
        own = _read(root / "pyproject.toml").get("tool", {}).get("cleavage", {}).get("models", {})
        if not isinstance(own, dict):
            raise CleavageError("In pyproject.toml, give each model a [tool.cleavage.models.NAME].")
        models |= {name: _own_model(name, table, root) for name, table in own.items()}
    return models


def resolve(text: str, models: Mapping[str, ModelSpec], folder: Path) -> ModelSpec:
    """The model that a name or a `module:factory` means. Files are relative to `folder`."""
    if ":" in text:
        name = factory_name(text)
        return ModelSpec(name, name, factory=_locate_factory(text, folder))
    spec = find(text, models)
    if spec is None:
        raise CleavageError(
            f"Unknown model {text!r}. {nearest(text, models)} `pytest-cleavage models` lists all."
        )
    return spec


def find(name: str, models: Mapping[str, ModelSpec]) -> ModelSpec | None:
    spellings = {_fold(alias): spec for spec in models.values() for alias in spec.aliases}
    spellings |= {_fold(spec.name): spec for spec in models.values()}
    return spellings.get(_fold(name))


def factory_name(reference: str) -> str:
    source, _, function = reference.rpartition(":")
    return f"{Path(source).stem if source.endswith('.py') else source}.{function}"


def interpreter(text: str, folder: Path) -> str:
    """An interpreter's absolute path, links kept: a virtual environment's python is a link."""
    path = folder / Path(text).expanduser()
    if (path / "bin/python").exists():
        path /= "bin/python"
    found = shutil.which(path) or shutil.which(text)
    if found is None:
        raise CleavageError(f"There is no Python interpreter at {text}.")
    return str(Path(found).absolute())


def explain_failed_load(spec: ModelSpec, reason: str) -> str:
    message = f"{spec.label} could not be loaded. {reason}"
    own_weights = spec.factory or Path(spec.checkpoint or "").is_absolute()
    if own_weights or "pip install" in reason:
        return message
    if spec.gated:
        message += f"\nIts weights are gated: {GATED_ADVICE}"
    return f"{message}\nIf the weights cannot be downloaded here, use --cleavage-checkpoint=PATH."


def _fold(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _locate_factory(reference: str, folder: Path) -> str:
    source, _, function = reference.rpartition(":")
    if source.endswith(".py"):
        path = folder / Path(source).expanduser()
        if not path.is_file():
            raise CleavageError(f"There is no file {path}.")
        source = str(path)
    elif not re.fullmatch(r"[\w.]+", source):
        source = ""
    if not source or not re.fullmatch(r"[\w.]+", function):
        raise CleavageError(f"{reference!r} is neither module:factory nor file.py:factory.")
    return f"{source}:{function}"


def _own_model(name: str, table: Any, root: Path) -> ModelSpec:
    try:
        _check_table(name, table)
        spec = ModelSpec(name, name, **table)
        if spec.factory:
            spec = replace(spec, factory=_locate_factory(spec.factory, root))
    except CleavageError as error:
        raise CleavageError(f"[tool.cleavage.models.{name}]: {error}") from None
    if spec.checkpoint and "://" not in spec.checkpoint:
        path = root / Path(spec.checkpoint).expanduser()
        # The makers' names have no slash. One that a factory takes, such as a hub's, may.
        if path.exists() or ("/" in spec.checkpoint and not spec.factory):
            spec = replace(spec, checkpoint=str(path))
    return spec


def _check_table(name: str, table: Any) -> None:
    if not re.fullmatch(r"\w[\w.+-]*", name) or not isinstance(table, dict):
        raise CleavageError("a model is a table whose name has letters, digits and . + - _ only.")
    for key, value in table.items():
        if key not in _KEYS:
            raise CleavageError(f"unknown key {key!r}. {nearest(key, _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise CleavageError(f"{key} must be a {_KEYS[key].__name__}, not {value!r}.")
    choices = {"family": families(), "shortcuts": sorted(SHORTCUTS), "elements": atomic_numbers}
    for key, known in choices.items():
        values = table.get(key, [])
        for value in map(str, values if isinstance(values, list) else [values]):
            if value not in known:
                raise CleavageError(f"{value!r} is not known in {key}. {nearest(value, known)}")
    if "factory" not in table and not {"family", "checkpoint"} <= set(table):
        raise CleavageError("give `factory`, or `family` and `checkpoint`.")
