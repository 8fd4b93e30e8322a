"""The files that MACE's trainer writes, each as a model."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from mace.calculators.foundations_models import download_mace_mp_checkpoint

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.errors import WrongFile
from pytest_cleavage.models.patching import patched
from pytest_cleavage.models.spec import ModelSpec


def class_name(model: Any) -> str:
    """A compiled model keeps the name of its class."""
    return getattr(model, "original_name", type(model).__name__)


def load_model(spec: ModelSpec, device: str) -> Any:
    path = _path(spec.checkpoint or "")
    loaded = _load(path, device)
    if isinstance(loaded, dict) and {"model", "optimizer"} <= loaded.keys():
        return _on_architecture(loaded["model"], path, spec, device)
    if not (isinstance(loaded, torch.nn.Module) and hasattr(loaded, "interactions")):
        raise WrongFile(f"a {class_name(loaded)}, not a MACE model")
    return loaded


def _path(checkpoint: str) -> Path:
    if Path(checkpoint).is_absolute():
        return Path(checkpoint)
    try:
        return Path(download_mace_mp_checkpoint(checkpoint))
    except ValueError:  # It takes a name that it does not know for an address.
        if "://" in checkpoint:
            raise
        raise CleavageError(
            f"This mace-torch has no model {checkpoint!r}. For a later model, run "
            "`pip install --upgrade mace-torch`."
        ) from None


def _load(path: Path, device: str) -> Any:
    # e3nn pickles TorchScript inside the model, and reloads that on the device it was saved from.
    on_device = functools.partial(_load_script, torch.jit.load, device)
    with patched(torch.jit, "load", on_device):
        return torch.load(path, map_location=device, weights_only=False)


def _load_script(load: Any, device: str, file: Any, *_: Any, **options: Any) -> Any:
    return load(file, **options | {"map_location": device})


def _on_architecture(weights: dict[str, Any], path: Path, spec: ModelSpec, device: str) -> Any:
    """The trainer saves an epoch with the averaged weights that it would export."""
    tried = []
    for source in _architectures(path, spec):
        model = _load(source, device)
        if isinstance(model, torch.nn.Module):
            try:
                model.to(next(w.dtype for w in weights.values() if w.dim() > 1))
                model.load_state_dict(weights)
                return model
            except RuntimeError:
                tried.append(source.name)
    unfit = f", and they do not fit {' or '.join(tried)}" if tried else ""
    raise CleavageError(
        f"{path.name} has an epoch's weights and no architecture{unfit}. Put a .model of the same "
        "training beside it, or name one as the model's `checkpoint` in pyproject.toml."
    )


def _architectures(path: Path, spec: ModelSpec) -> Iterator[Path]:
    """The model of the same training, then any beside it that is of no other, then the spec's."""
    tag = re.sub(r"_epoch-\d+(_swa)?$", "", path.stem)
    name = re.sub(r"_run-\d+$", "", tag)
    own = [path.with_name(f"{tag}.model"), path.with_name(f"{tag}_stagetwo.model")]
    own += [folder / f"{name}.model" for folder in (path.parent, path.parent.parent)]
    yield from (each for each in own if each.is_file())
    beside = [each for each in path.parent.glob("*.model") if "_compiled" not in each.name]
    if len(beside) == 1 and beside[0] not in own:
        yield beside[0]
    if spec.architecture:
        try:
            yield _path(spec.architecture)
        except (OSError, RuntimeError):  # It cannot be downloaded here.
            return
