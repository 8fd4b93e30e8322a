"""One model with several sets of weights, each under a label of its own."""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.text import natural_order
from pytest_cleavage.models.spec import ModelSpec


def with_checkpoints(spec: ModelSpec, texts: Iterable[str], folder: Path) -> list[ModelSpec]:
    """A spec for each file that the paths, globs and LABEL=PATH texts match."""
    labels: dict[Path, str | None] = {}
    for text in texts:
        # A path is tried whole first: training tools write names such as epoch=3.ckpt.
        label, paths = None, _matches(text, folder)
        if not paths and "=" in text:
            label, _, pattern = text.partition("=")
            paths = _matches(pattern, folder)
        if not paths:
            raise CleavageError(f"--cleavage-checkpoint: nothing matches {text!r} in {folder}.")
        if label and len(paths) > 1:
            raise CleavageError(f"The label {label!r} is for one file, but {len(paths)} match.")
        for path in paths:
            labels[path] = label or labels.get(path)
    names = {path: path.name if path.is_dir() else path.stem for path in labels}
    stems = list(names.values())
    parent = os.path.commonpath([path.parent for path in labels])
    specs: dict[str, ModelSpec] = {}
    for path, label in labels.items():
        label = label or (
            names[path] if stems.count(names[path]) == 1 else str(path.relative_to(parent))
        )
        if label in specs:
            raise CleavageError(f"Two checkpoints have the label {label!r}.")
        specs[label] = replace(
            spec, label=label, checkpoint=str(path), architecture=spec.checkpoint
        )
    return list(specs.values())


def _matches(pattern: str, folder: Path) -> list[Path]:
    expanded = Path(pattern).expanduser()
    if pattern and (folder / expanded).exists():
        return [folder / expanded]
    found = glob.glob(str(expanded), root_dir=folder, recursive=True) if pattern else []  # noqa: PTH207
    return sorted((folder / name for name in found), key=lambda path: natural_order(str(path)))
