"""Run the calculations one by one, saving each, and go on from those that an earlier run saved."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from pytest_cleavage.build.surface import Calculation
from pytest_cleavage.core import files
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models import registry
from pytest_cleavage.models.child import ChildBackend, Placement
from pytest_cleavage.models.errors import ModelError
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.models.task import Task

GPAW = ModelSpec("gpaw", "gpaw", factory="pytest_cleavage.build.gpaw_recipe:Recipe")
#: In eV an atom: above the noise of a converged DFT run or a float32 model.
REPEATS_WITHIN = 1e-4

Named = Mapping[str, tuple[str, Calculation]]


@dataclass
class Results:
    """Total energies in eV, and the reasons for those that are missing, by calculation key."""

    labelled_by: str = ""
    settings: str = ""
    energies: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def run(
    wanted: Named, spec: ModelSpec, placement: Placement, progress: Path, k_length: float
) -> Results:
    sample = next(calculation.structure for _, calculation in wanted.values())
    host = ModelSpec(
        spec.name,
        spec.label,
        factory="pytest_cleavage.build.labeller:Labeller",
        options={"spec": spec, "families": registry.families(), "sample": sample},
        python=spec.python,
    )
    with closing(ChildBackend(host, placement)) as process:
        provenance = process.info.provenance
        identity = provenance.facts() | {"packages": provenance.packages}
        if identity["parameters"] is None:
            del identity["parameters"]
        # Another calculator has another folder, so neither uses nor harms the other's results.
        folder = progress / files.checksum([spec.name, spec.checkpoint, identity])[:16]
        results = _describe(spec, identity, k_length)
        say(f"Labelling with {results.labelled_by}. Each result is saved in {folder}.")
        if not folder.is_dir() and progress.is_dir():
            say("The results saved there before are of another calculator, and are not used.")
        files.write_text(folder / "calculator.txt", results.labelled_by + "\n")
        saved = _saved(folder, wanted)
        _check_saved(process, wanted, saved, folder)
        results.energies = {key: energy for key, (energy, _) in saved.items()}
        todo = [key for key in wanted if key not in saved]
        # The bar is for a terminal, and the lines are for a job's log.
        with tqdm(todo, total=len(wanted), initial=len(saved), disable=None, leave=False) as bar:
            for count, key in enumerate(bar, len(saved) + 1):
                name, calculation = wanted[key]
                bar.set_description(name)
                try:
                    energy, seconds = _energy(process, calculation)
                except ModelError as error:
                    results.failures[key] = " ".join(str(error).split())
                    outcome = f"FAILED: {results.failures[key]}"
                else:
                    record = {"name": name, "energy": energy, "seconds": seconds}
                    files.write_text(folder / f"{key}.json", json.dumps(record) + "\n")
                    results.energies[key] = energy
                    outcome = f"{energy:.6f} eV in {seconds:.1f} s"
                say(f"[{count}/{len(wanted)}] {name}: {outcome}")
    return results


def _energy(process: ChildBackend, calculation: Calculation) -> tuple[float, float]:
    output = process.run(Task(info={"kpts": calculation.kpts}), Batch.of([calculation.structure]))
    return output.energies[0], output.seconds


def _describe(spec: ModelSpec, identity: Mapping[str, Any], k_length: float) -> Results:
    parts = [identity["calculator"] or spec.label]
    parts += [f"weights {identity['weights'][:12]}"] if identity["weights"] else []
    parts += [f"k-meshes of {k_length:g} A" if identity["mesh"] else "no k-mesh"]
    keys = ("settings", "head", "dtype", "versions")
    settings = {key: identity[key] for key in keys if identity[key]}
    return Results(", ".join(parts), str(settings))


def _saved(folder: Path, wanted: Named) -> dict[str, tuple[float, float]]:
    """Each saved calculation's energy and seconds."""
    saved = {}
    for path in folder.glob("*.json"):
        if path.stem in wanted:
            try:
                record = json.loads(path.read_text(encoding="utf-8"))
                saved[path.stem] = float(record["energy"]), float(record["seconds"])
            except (ValueError, KeyError, TypeError):
                say(f"{path} is damaged, so it is computed again.")
    return saved


def _check_saved(
    process: ChildBackend, wanted: Named, saved: Mapping[str, tuple[float, float]], folder: Path
) -> None:
    """Repeat the quickest saved calculation of each element.

    A factory can read what its identity does not show: weights, pseudopotentials, variables.
    """
    if saved:
        say(f"{len(saved)} of {len(wanted)} are saved. Checking that they can be repeated.")
    checked: set[str] = set()
    for key in sorted(saved, key=lambda key: saved[key][1]):
        name, calculation = wanted[key]
        if calculation.structure.elements <= checked:
            continue
        try:
            energy, _ = _energy(process, calculation)
        except ModelError as error:
            raise CleavageError(f"{name} was computed before, but fails now: {error}") from error
        if not abs(energy - saved[key][0]) <= REPEATS_WITHIN * len(calculation.structure):
            raise CleavageError(
                f"The calculator has changed: {name} was {saved[key][0]:.6f} eV and is now "
                f"{energy:.6f} eV. Undo the change to go on, or remove {folder} to start again."
            )
        checked |= calculation.structure.elements
