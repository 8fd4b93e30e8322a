"""What a model gave for some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_cleavage.models.task import Trajectory


@dataclass(frozen=True)
class Relaxation:
    """How a row's own structure relaxed. After trouble, the row has the value of its start."""

    #: By how much the row's value fell.
    gain: float
    #: The root mean square distance of its atoms from the reference's, in Å.
    distance: float
    steps: int
    #: Such as "collapsed".
    trouble: str = ""
    #: Where the atoms ended. A baseline does not keep them.
    positions: list[list[float]] = field(default_factory=list)


@dataclass
class Evaluated:
    predictions: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    #: The failures that are due to elements that the model lacks, and those elements.
    lacking: dict[str, list[str]] = field(default_factory=dict)
    #: The time of each row's own structure.
    seconds: dict[str, float] = field(default_factory=dict)
    #: The time of every structure computed, bulks included.
    samples: list[float] = field(default_factory=list)
    #: What single precision may change in a row's value, where the energies are large.
    roundings: dict[str, float] = field(default_factory=dict)
    #: Each material's bulk energy, in eV an atom.
    bulk_energies: dict[str, float] = field(default_factory=dict)
    relaxations: dict[str, Relaxation] = field(default_factory=dict)
    trajectories: dict[str, Trajectory] = field(default_factory=dict)

    @property
    def outcomes(self) -> Mapping[str, Relaxation | Trajectory]:
        return self.relaxations or self.trajectories

    @property
    def errors(self) -> dict[str, str]:
        """The failures that nothing can excuse."""
        return {row: why for row, why in self.failures.items() if row not in self.lacking}
