"""Models by name: the built-in ones, the user's own tables, and factories."""

from __future__ import annotations

import functools
import operator
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ase.data import atomic_numbers

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError, nearest
from pytest_cleavage.core.extensions import load_entry_points
from pytest_cleavage.models.spec import SHORTCUTS, Family, ModelSpec

GATED_ADVICE = "accept their licence on huggingface.co and set HF_TOKEN."
#: The makers' loaders raise any type of error, so only its wording tells.
_FAILED_DOWNLOAD = re.compile(
    r"download|url|http|connect|network|resolution|offline|time.?out|timed out|no answer|gated",
    re.IGNORECASE,
)

_TEXT_KEYS = ["family", "factory", "checkpoint", "head", "dtype", "python"]
_TEXT_KEYS += ["training", "functional", "licence", "guess"]
_KEYS: dict[str, type] = {
    **dict.fromkeys(_TEXT_KEYS, str),
    **dict.fromkeys(["shortcuts", "elements", "aliases"], list),
    "options": dict,
    "gated": bool,
}


@functools.cache
def families() -> dict[str, Family]:
    """The built-in families, and those that other packages add by entry point."""
    tables = project.read_toml(Path(__file__).with_name("families.toml"))
    built_in = {name: Family(**table) for name, table in tables.items()}
    return built_in | load_entry_points("pytest_cleavage.families", Family, taken=built_in)


def known_models(root: Path) -> dict[str, ModelSpec]:
    """The built-in models, then those in `root`'s pyproject.toml, which win."""
    own = project.read_settings(root).get("models", {})
    if not isinstance(own, dict):
        raise CleavageError("In pyproject.toml, give each model a [tool.cleavage.models.NAME].")
    return _built_in_models() | {name: _own_model(name, table, root) for name, table in own.items()}


@functools.cache
def _built_in_models() -> dict[str, ModelSpec]:
    tables = project.read_toml(Path(__file__).with_name("registry.toml"))["models"]
    return {name: ModelSpec(name, name, built_in=True, **table) for name, table in tables.items()}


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


def explain_failed_load(spec: ModelSpec, error: Exception) -> str:
    message = f"{spec.label} could not be loaded. {error}"
    own_weights = spec.factory or Path(spec.checkpoint or "").is_absolute()
    if own_weights or not _FAILED_DOWNLOAD.search(str(error)):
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
        keys = {"assumed_variant" if key == "guess" else key: table[key] for key in table}
        spec = ModelSpec(name, name, **keys)
        if spec.factory:
            spec = replace(spec, factory=_locate_factory(spec.factory, root))
    except CleavageError as error:
        raise CleavageError(f"[tool.cleavage.models.{name}]: {error}") from None
    if spec.checkpoint and not re.match(r".*://|nequip\.net:", spec.checkpoint):
        path = root / Path(spec.checkpoint).expanduser()
        # The makers' names have no slash. One that a factory takes, such as a hub's, may.
        if path.exists() or ("/" in spec.checkpoint and not spec.factory):
            spec = replace(spec, checkpoint=str(path))
    stock = _built_in_models().get(name)
    # A table may restate a built-in model only to give it another interpreter or precision.
    identity = operator.attrgetter("family", "factory", "checkpoint", "head", "options")
    return replace(spec, built_in=stock is not None and identity(stock) == identity(spec))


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
