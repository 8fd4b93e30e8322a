"""One model on one data set: what was asked for, and what has come back."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_cleavage import suites
from pytest_cleavage.data.dataset import Source, Table
from pytest_cleavage.engine import probes
from pytest_cleavage.engine.evaluate import Evaluated
from pytest_cleavage.suites.base import Suite


@dataclass
class Measured(Evaluated):
    """Rows' values, with the state of the model that gave them: a shard's, or a whole run's."""

    provenance: dict[str, Any] = field(default_factory=dict)
    probes: dict[str, float | None] = field(default_factory=dict)
    probe_energies: list[float | None] = field(default_factory=list)
    path: str = ""  # "fast" or "plain"
    why_plain: str = ""
    devices: list[str] = field(default_factory=list)
    threads: list[int] = field(default_factory=list)
    #: Why the model gave nothing, or why its pieces do not belong together.
    error: str | None = None

    def other_model(self, other: Measured) -> list[str]:
        """What shows that another piece came from another model."""
        ours, theirs = (
            {**piece.provenance, **piece.provenance.get("packages", {}), "packages": None}
            for piece in (self, other)
        )
        return [
            f"{name} ({str(ours.get(name))[:16]} and {str(theirs.get(name))[:16]})"
            for name in sorted({*ours, *theirs})
            if ours.get(name) != theirs.get(name)
        ]

    def other_code(self, other: Measured) -> list[str]:
        """The same for pieces from different runs, between which the code may have changed."""
        found = self.other_model(other)
        if self.path != other.path:
            found.append(f"settings (the {self.path} and the {other.path} path)")
        ours, theirs = (np.array(piece.probe_energies, dtype=float) for piece in (self, other))
        if ours.shape != theirs.shape or not np.allclose(
            ours, theirs, rtol=0, atol=probes.TOLERANCE, equal_nan=True
        ):
            found.append("probe energies")
        return found

    def absorb(self, piece: Measured) -> None:
        self.error = self.error or piece.error
        if not piece.provenance:
            return
        if not self.provenance:
            self.provenance, self.probe_energies = piece.provenance, piece.probe_energies
        elif differences := self.other_model(piece):
            self.error = f"The workers loaded different models: {', '.join(differences)}."
        if self.path != "plain":
            self.path, self.why_plain = piece.path, piece.why_plain
        for name, deviation in piece.probes.items():
            if probes.holds(self.probes.get(name, 0.0)):  # It holds only if it held everywhere.
                self.probes[name] = deviation
        self.devices = sorted({*self.devices, *piece.devices})
        self.threads = sorted({*self.threads, *piece.threads})
        for name in ("predictions", "failures", "lacking", "seconds"):
            getattr(self, name).update(getattr(piece, name))
        self.samples += piece.samples


@dataclass(frozen=True, eq=False)
class Run:
    """Read `scored` and `missing` only once `measured` is whole: they are worked out once."""

    suite_name: str
    model: str  # the label shown
    baseline_name: str
    source: Source
    #: The rows that a whole run has: the sample, if there is one, but every part.
    table: Table
    sample: int | None = None
    part: list[int] | None = None
    guess: str = ""
    measured: Measured = field(default_factory=Measured)

    @property
    def suite(self) -> Suite:
        return suites.get(self.suite_name)

    @property
    def title(self) -> str:
        return f"{self.model}-{self.suite.place(self.table)}"

    @functools.cached_property
    def missing(self) -> list[str]:
        done = self.measured
        return [r for r in self.table.ids if r not in done.predictions and r not in done.failures]

    @functools.cached_property
    def scored(self) -> tuple[Table, np.ndarray]:
        """The rows that have a value, less the groups that hold an element the model lacks."""
        values = self.table.values(self.measured.predictions)
        lacking = [row in self.measured.lacking for row in self.table.ids]
        groups = self.table.group_numbers
        keep = np.isfinite(values) & ~np.isin(groups, groups[lacking])
        return self.table.take(keep), values[keep]

    @property
    def lacked_elements(self) -> list[str]:
        return sorted({symbol for symbols in self.measured.lacking.values() for symbol in symbols})
