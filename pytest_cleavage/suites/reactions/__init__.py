"""Any reaction on a surface: a weighted sum of structures' energies, in eV or per area."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.table import Table
from pytest_cleavage.data import hubbard, inputs
from pytest_cleavage.data.dataset import Dataset, Source
from pytest_cleavage.suites import hubbard_fault
from pytest_cleavage.suites.base import Rows, Scored, Suite
from pytest_cleavage.suites.blocks import Block
from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.metric import Metric, Metrics
from pytest_cleavage.suites.reactions import errors, figures
from pytest_cleavage.suites.watch import Watch, figure

ADSORBATES = inputs.EMBEDDED["core"].with_name("adsorbates")


def _metrics(unit: str, digits: int, least: float) -> dict[str, Metric]:
    error = Metric("MAE", errors.mae, unit, digits=digits, tolerance=least, relative=True)
    return {
        "mae": error,
        "mae_less_gases": replace(error, label="MAE less gases", compute=errors.mae_less_gases),
        "bias": Metric(
            "bias", lambda r: r.errors.mean(), unit, better="nearer zero", digits=digits
        ),
        "best_match": Metric(
            "best match", errors.best_match, "%", better="higher", digits=1, tolerance=0.5
        ),
    }


class Reactions(Suite):
    name = "reactions"
    named_data = ("adsorbates",)
    reads_paths = True
    in_all = False
    order = 7
    noun = "reaction"
    unit = "eV"
    metrics = _metrics(unit, 3, 0.05)
    #: In `unit`, how far the error of one reaction may grow, and that of one adsorbate's.
    checks = {"adsorbate": 0.3, "reaction": 0.6}
    error_checks = tuple(checks)
    glossary = {
        "MAE less gases": "The MAE once a fitted error of each gas molecule is taken out.",
        "best match": "The groups, such as one adsorbate's sites, whose lowest is the reference's.",
    }

    def open(self, source: Source) -> Dataset:
        from pytest_cleavage.suites.reactions.reader import open_set  # Slow to import.

        return open_set(ADSORBATES if source.location in self.named_data else Path(source.location))

    def on(self, table: Table) -> Suite:
        return _PER_AREA if table["per_area"].any() else SUITE

    def slices(self, table: Table) -> Mapping[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for division in errors.DIVISIONS:
            for name, mask in errors.masks(table, division).items():
                found[f"{division}-{name}" if name in found else name] = mask
        return found

    def gated_score(self, table: Table, old: np.ndarray, new: np.ndarray) -> Metrics:
        """A value that only rounding moved is the baseline's, so that it breaks no near tie."""
        steadied = Rows(table, np.where(abs(new - old) < self.drift, old, new))
        return self.score(table, new) | {"best_match": errors.best_match(steadied)}

    def least_tolerance(self, metric: str, table: Table) -> float:
        contests = len(errors.contests(table))
        return 100 * max(2 / contests, 0.1) if metric == "best_match" and contests else 0.0

    def watches(self, change: Change) -> Iterator[Watch]:
        table, bounds = change.table, {**self.checks, **change.given}
        sides = abs(np.vstack([change.new, change.olds]) - table["reference"])
        if masks := errors.masks(table, "adsorbate"):
            new, *olds = np.transpose([sides[:, mask].mean(axis=1) for mask in masks.values()])
            shown = figure("the mean error of {}", self.unit)
            allowed = np.full(len(new), bounds["adsorbate"])
            yield Watch("adsorbate", shown, list(masks), new, np.array(olds), allowed)
        shown, allowed = (
            figure("the error of {}", self.unit),
            np.full(len(table), bounds["reaction"]),
        )
        elements = [text.split() for text in table["elements"].tolist()]
        yield Watch("reaction", shown, table.ids, sides[0], sides[1:], allowed, elements)

    def cause(self, table: Table, worse_by: np.ndarray) -> str:
        where = f"{(worse_by > self.drift).sum():,} of {len(worse_by):,} reactions"
        if found := errors.standing_out(table, worse_by, self.drift):
            division, names = found
            where = f"the {division}{'s' * (len(names) > 1)} {some(names)}"
        return f"the model is worse on {where}"

    def diagnose(self, table: Table, values: np.ndarray) -> list[str]:
        """O or F on a U metal, against the same adsorbate on the other metals."""
        if self.unit != "eV":
            return []
        has_u = np.array([hubbard.has_u(text.split()) for text in table["elements"].tolist()])
        signed = Rows(table, values).errors
        excesses: dict[str, list[float]] = {}
        for mask in errors.masks(table, "adsorbate").values():
            if (others := mask & ~has_u).any():
                usual = signed[others].mean()
                for row in np.flatnonzero(mask & has_u):
                    excesses.setdefault(str(table["metal"][row]), []).append(signed[row] - usual)
        listed = ", ".join(
            f"{metal} by {excess:.2f} eV"
            for metal, own in excesses.items()
            if (excess := np.mean(own)) > hubbard_fault.FAULT
        )
        line = f"{hubbard_fault.SHOWS}: against the other metals, it binds too weakly on {listed}"
        return [line] if listed else []

    def run_blocks(self, run: Scored) -> Iterable[Block]:
        return figures.blocks(run, self.unit)


class _PerArea(Reactions):
    unit = "meV/Å²"
    drift = 0.04
    metrics = _metrics(unit, 2, 2.0)
    checks = {"adsorbate": 30.0, "reaction": 60.0}


SUITE, _PER_AREA = Reactions(), _PerArea()
