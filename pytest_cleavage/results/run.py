"""One model on one data set: what was asked for, and what has come back."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Literal

import numpy as np

from pytest_cleavage import suites
from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.core.table import Table
from pytest_cleavage.data.dataset import Source
from pytest_cleavage.engine import probes
from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.engine.evaluated import Evaluated, Relaxation
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.models.task import Trajectory
from pytest_cleavage.results import force_error
from pytest_cleavage.suites.base import Suite
from pytest_cleavage.suites.metric import Metric, Metrics

#: In eV an atom: audited energies of one model agree this well on any machine.
_SAME_ENERGY = 1e-4


@dataclass
class Measured(Evaluated):
    """Rows' values, with the state of the model that gave them: a shard's, or a whole run's."""

    #: None until the model has been loaded.
    provenance: Provenance | None = None
    code_digest: str = ""
    #: The elements that the model knows, if it says.
    elements: list[str] | None = None
    probes: dict[str, float | None] = field(default_factory=dict)
    probe_energies: list[float | None] = field(default_factory=list)
    #: None in results of the first release.
    audit: Audit | None = None
    #: Empty in results from before 0.3.
    contract: list[Outcome] = field(default_factory=list)
    reference_forces: dict[str, list[list[float]]] = field(default_factory=dict)
    #: The structures whose reference forces are a model's.
    model_labelled: list[str] = field(default_factory=list)
    path: Literal["fast", "plain", ""] = ""
    #: Those that were taken, and those that a probe or the audit took away, and why.
    shortcuts: list[str] = field(default_factory=list)
    lost_shortcuts: list[str] = field(default_factory=list)
    why_plain: str = ""
    #: Why the model ran on the CPU, though it was offered a GPU.
    why_cpu: str = ""
    devices: list[str] = field(default_factory=list)
    threads: list[int] = field(default_factory=list)
    #: Why the model gave nothing, or why its pieces do not belong together.
    error: str | None = None

    @property
    def scored_forces(self) -> dict[str, list[list[float]]]:
        """The reference forces that the metrics take."""
        return {n: f for n, f in self.reference_forces.items() if n not in self.model_labelled}

    def incompatibilities(self, other: Measured) -> list[str]:
        """What shows that a piece from another run came from another model or other code."""
        found = (self.provenance or Provenance()).differences(other.provenance or Provenance())
        if self.path != other.path:
            found.append(f"settings (the {self.path} and the {other.path} path)")
        if not _agree(self.probe_energies, other.probe_energies, probes.TOLERANCE):
            found.append("probe energies")
        if not _agree(self._audited_energies(), other._audited_energies(), _SAME_ENERGY):
            found.append("audited energies")
        if self.code_digest != other.code_digest:
            found.append("the model's source code")
        return found

    def absorb(self, piece: Measured) -> None:
        self.error = self.error or piece.error
        if piece.provenance is None:
            return
        if self.provenance is None:
            self.provenance, self.code_digest = piece.provenance, piece.code_digest
            self.elements, self.probe_energies = piece.elements, piece.probe_energies
            self.audit, self.reference_forces = piece.audit, piece.reference_forces
            self.model_labelled, self.contract = piece.model_labelled, piece.contract
        elif differences := self.provenance.differences(piece.provenance):
            self.error = f"The workers loaded different models: {', '.join(differences)}."
        elif self.provenance.weights != piece.provenance.weights:  # Both hashes were inferred.
            self.provenance = replace(self.provenance, weights=None)
            if not _agree(self._audited_energies(), piece._audited_energies(), _SAME_ENERGY):
                self.error = "The workers loaded different models: their audited energies differ."
        if self.path != "plain" and len(piece.lost_shortcuts) >= len(self.lost_shortcuts):
            self.path, self.why_plain = piece.path, piece.why_plain
            self.shortcuts, self.lost_shortcuts = piece.shortcuts, piece.lost_shortcuts
        self.why_cpu = self.why_cpu or piece.why_cpu
        for name, deviation in piece.probes.items():
            if probes.holds(self.probes.get(name, 0.0)):  # It holds only if it held everywhere.
                self.probes[name] = deviation
        self.devices = sorted({*self.devices, *piece.devices})
        self.threads = sorted({*self.threads, *piece.threads})
        for by_name in fields(Evaluated):
            if isinstance(ours := getattr(self, by_name.name), dict):
                ours.update(getattr(piece, by_name.name))
        self.samples += piece.samples

    def _audited_energies(self) -> list[float | None]:
        return [each.energy_per_atom for each in (self.audit or Audit()).structures.values()]


def _agree(first: list[float | None], second: list[float | None], within: float) -> bool:
    ours, theirs = np.array(first, dtype=float), np.array(second, dtype=float)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-7, within, equal_nan=True)


@dataclass(frozen=True, eq=False)
class Run:
    """Read the cached properties only once `measured` is whole."""

    suite_name: str
    model: str  # the label shown
    baseline_name: str
    source: Source
    #: The rows that a whole run has: the sample, if there is one, but every part.
    table: Table
    sample: int | None = None
    part: list[int] | None = None
    assumed_variant: str = ""
    #: Whether a shipped baseline of the same name is this model's.
    built_in: bool = True
    #: That of the model's training data, if it is known not to be PBE.
    functional: str = ""
    measured: Measured = field(default_factory=Measured)

    @property
    def suite(self) -> Suite:
        return suites.get(self.suite_name).on(self.table)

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
        return with_outcomes(self.table.take(keep), self.measured.outcomes), values[keep]

    @property
    def metric_types(self) -> Mapping[str, Metric]:
        """The suite's, and the force error where the data has forces."""
        forces = {force_error.NAME: force_error.METRIC} if self.measured.scored_forces else {}
        return {**self.suite.metrics, **forces}

    @functools.cached_property
    def metrics(self) -> Metrics:
        table, values = self.scored
        if not len(table):
            return {}
        found = self.suite.score(table, values)
        if references := self.measured.scored_forces:
            errors = force_error.by_structure(self.measured.audit, references)
            found[force_error.NAME] = force_error.mean(errors.values())
        return rounded(found)

    @property
    def lacked_elements(self) -> list[str]:
        return sorted({symbol for symbols in self.measured.lacking.values() for symbol in symbols})


def rounded(metrics: Metrics) -> Metrics:
    return {name: value and round(value, 4) + 0 for name, value in metrics.items()}


def with_outcomes(table: Table, outcomes: Mapping[str, Relaxation | Trajectory]) -> Table:
    """With how one model moved each row's atoms as columns, from which the rows are scored."""
    if not (outcomes and len(table)):
        return table
    found = [outcomes[row] for row in table.ids]
    added = {
        name: np.array([getattr(each, name) for each in found])
        for name in outcome_columns(outcomes)
    }
    return replace(table, columns={**table.columns, **added})


def outcome_columns(outcomes: Mapping[str, Relaxation | Trajectory]) -> list[str]:
    first = next(iter(outcomes.values()), None)
    return [name for name in ("gain", "distance", "steps", "trouble") if hasattr(first, name)]
