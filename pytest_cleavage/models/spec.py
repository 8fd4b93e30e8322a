"""What the registry says of a model, and what the model says of itself once loaded."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

ENERGY_ONLY, PRIMITIVE, SHARED_BULK, BATCH = "energy-only", "primitive", "shared-bulk", "batch"
#: Our own quicker kernels, and the makers' for a GPU, such as cuEquivariance.
CPU_KERNELS, GPU_KERNELS = "cpu-kernels", "kernels"
#: An unknown PyTorch calculator, with its backward pass left out. Only its table can ask for this.
NO_BACKWARD = "no-backward"
#: A second adapter gives one of these. They are no part of the model, so their loss fails no gate.
SPEED_UPS = frozenset({CPU_KERNELS, GPU_KERNELS, NO_BACKWARD})
#: Those that change the cells which are computed, and those that go around the calculator.
CELLS, FORWARD = frozenset({PRIMITIVE, SHARED_BULK}), SPEED_UPS | {ENERGY_ONLY, BATCH}
SHORTCUTS = CELLS | FORWARD
#: Those that hold for most families.
USUAL = SHORTCUTS - SPEED_UPS
#: Four roundings in single precision.
SINGLE_ROUNDING = 4 * 2.0**-23


@dataclass(frozen=True)
class Family:
    adapter: str  # module:class
    module: str  # what must be importable
    calculators: list[str]  # the makers' classes that the adapter understands, by full name
    requirements: list[str]  # what pip needs to run it
    framework: str = "torch"
    python: str = ">=3.11,<3.14"  # the versions that an isolated environment may have
    extensions: list[str] = field(default_factory=list)  # built after those, against their torch
    #: Which file to give as a checkpoint, for a user who gave another.
    checkpoint_advice: str = ""
    #: Whether its loader leaves nothing behind, so that one process can load many checkpoints.
    reloads: bool = False

    def install_steps(self) -> list[list[str]]:
        """The arguments of each `pip install` in turn."""
        # A cached build of an extension may be for another torch.
        compiling = ["--no-build-isolation", "--no-cache-dir", *self.extensions]
        return [self.requirements, compiling] if self.extensions else [self.requirements]

    def install_command(self, python: str) -> str:
        pip = [python, "-m", "pip", "install"]
        command = " && ".join(shlex.join(pip + step) for step in self.install_steps())
        return command if self.python == Family.python else f"{command}  # Python {self.python}"


@dataclass(frozen=True)
class ModelSpec:
    name: str  # names the baseline
    label: str  # names the run: the name, or a checkpoint's label
    family: str | None = None
    factory: str | None = None
    checkpoint: str | None = None  # a name that the makers' loader knows, or an absolute path
    #: The model's own checkpoint, once another has replaced it. It can lend its architecture.
    architecture: str | None = None
    head: str | None = None
    dtype: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # keywords for the loader or factory
    shortcuts: list[str] | None = None
    elements: list[str] | None = None
    python: str | None = None
    aliases: list[str] = field(default_factory=list)
    training: str = ""
    functional: str = ""  # that of its training data, if it is not PBE
    licence: str = ""
    gated: bool = False
    assumed_variant: str = ""  # the one that we chose, where the paper does not say
    #: False for a project's own model, even under a built-in name: no shipped baseline is its own.
    built_in: bool = False

    @property
    def checkpoint_is_missing(self) -> bool:
        path = Path(self.checkpoint or "")
        return not self.factory and path.is_absolute() and not path.exists()

    @property
    def is_non_commercial(self) -> bool:
        return self.licence == "ASL" or "-NC" in self.licence

    def can_replace(self, loaded: ModelSpec) -> bool:
        """Whether it is the loaded model with other weights. A factory may keep any state."""
        same = replace(self, label=loaded.label, checkpoint=loaded.checkpoint) == loaded
        return same and not self.factory


@dataclass(frozen=True)
class Provenance:
    weights: str | None = None  # a hash
    #: Whether that is of whatever modules an unknown calculator holds. Some may be unused, and
    #: start at random, so two such hashes that differ do not show two models.
    weights_inferred: bool = False
    head: str | None = None
    dtype: str | None = None
    parameters: int | None = None
    packages: dict[str, str] = field(default_factory=dict)
    #: Whatever else the adapter's `identity` gives.
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def rounding(self) -> float:
        """The share of an energy that the order of a sum may change. An unknown dtype is single."""
        return 0.0 if self.dtype == "float64" else SINGLE_ROUNDING

    def has_weights_of(self, other: Provenance) -> bool:
        # Releases before 0.3 knew an unknown calculator's weights by their file.
        ours = self.weights if other.weights_inferred else self.details.get("file", self.weights)
        return bool(ours) and (ours, self.head) == (other.weights, other.head)

    def differences(self, other: Provenance) -> list[str]:
        ours, theirs = self.facts() | self.packages, other.facts() | other.packages
        return [
            f"{name} ({str(ours.get(name))[:16]} and {str(theirs.get(name))[:16]})"
            for name in sorted({*ours, *theirs})
            if ours.get(name) != theirs.get(name)
            if not (name == "weights" and self.weights_inferred and other.weights_inferred)
        ]

    def facts(self) -> dict[str, Any]:
        """All but the packages."""
        names = ("weights", "head", "dtype", "parameters")
        return {name: getattr(self, name) for name in names} | self.details


@dataclass(frozen=True)
class ModelInfo:
    provenance: Provenance
    shortcuts: frozenset[str]
    elements: frozenset[str] | None  # None if the model does not say
    device: str
    cutoff: float
    #: The edges of the first batch, and the most that batches may grow to.
    batch_edges: int
    most_batch_edges: int = 0
    #: The bytes of GPU memory that a batch may take, if that can be measured.
    memory: int | None = None
    #: Why the model is on the CPU, though it was offered a GPU.
    why_cpu: str = ""
    #: Whether the calculator is of no known family, so that nobody has read its code.
    is_unknown: bool = False
    code_digest: str = ""
