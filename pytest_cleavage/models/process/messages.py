"""The messages to and from a model's process."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pytest_cleavage.core.batch import Batch
    from pytest_cleavage.models.spec import Family, ModelSpec
    from pytest_cleavage.models.task import Task


class Import(NamedTuple):
    """The part of loading that downloads nothing, and that workers can do side by side."""

    spec: ModelSpec
    families: Mapping[str, Family]


class Load(NamedTuple):
    spec: ModelSpec
    families: Mapping[str, Family]
    device: str
    gpu_share: float


class Compute(NamedTuple):
    task: Task
    batch: Batch
    fast: bool
    upcoming: Batch | None


class Call(NamedTuple):
    function: Callable[..., object]
    arguments: tuple[object, ...]


class Working(NamedTuple):
    """Not the answer yet, but a sign that the model does not hang."""

    #: What its loader has printed about a download.
    line: str = ""
