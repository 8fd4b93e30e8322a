"""Run the calculations one by one, saving each, and go on from those that an earlier run saved."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from pytest_cleavage.build.surface import Calculation, Surface, calculations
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
    #: In eV/Å, in the order and frame of the structure as it was cut, where there are any.
    forces: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, key: str, energy: float, forces: Any) -> None:
        self.energies[key] = energy
        if forces is not None:
            self.forces[key] = np.array(forces, dtype=float)


class _Record(NamedTuple):
    energy: float
    seconds: float
    forces: list[list[float]] | None


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def run(
    surfaces: Sequence[Surface],
    spec: ModelSpec,
    placement: Placement,
    progress: Path,
    k_length: float,
) -> Results:
    wanted, slabs = calculations(surfaces), {surface.slab.key for surface in surfaces}
    polar = any(surface.slab.polar for surface in surfaces)
    sample = next(calculation.structure for _, calculation in wanted.values())
    host = ModelSpec(
        spec.name,
        spec.label,
        factory="pytest_cleavage.build.labeller:Labeller",
        options={"spec": spec, "families": registry.families(), "sample": sample, "polar": polar},
        python=spec.python,
    )
    with closing(ChildBackend(host, placement)) as process:
        provenance = process.info.provenance
        identity = provenance.facts() | {"packages": provenance.packages}
        if identity.pop("is_potential") and polar:  # It is no part of the folder's name.
            say(f"{spec.label} is a short-range potential, so no dipole correction is applied.")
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
        for key, record in saved.items():
            results.add(key, record.energy, record.forces)
        if count := len(slabs & saved.keys() - results.forces.keys()):
            say(
                f"{count} slabs were saved without forces. Their energies are used, and they get "
                f"no ref_forces. To compute everything again, remove {folder}."
            )
        todo = [key for key in wanted if key not in saved]
        # The bar is for a terminal, and the lines are for a job's log.
        with tqdm(todo, total=len(wanted), initial=len(saved), disable=None, leave=False) as bar:
            for count, key in enumerate(bar, len(saved) + 1):
                name, calculation = wanted[key]
                bar.set_description(name)
                try:
                    record = _compute(process, calculation, forces=key in slabs)
                except ModelError as error:
                    results.failures[key] = " ".join(str(error).split())
                    outcome = f"FAILED: {results.failures[key]}"
                else:
                    text = json.dumps({"name": name, **record._asdict()})
                    files.write_text(folder / f"{key}.json", text + "\n")
                    results.add(key, record.energy, record.forces)
                    outcome = f"{record.energy:.6f} eV in {record.seconds:.1f} s"
                say(f"[{count}/{len(wanted)}] {name}: {outcome}")
    return results


def _compute(process: ChildBackend, calculation: Calculation, forces: bool) -> _Record:
    info = {"kpts": calculation.kpts, "polar": calculation.polar, "wants_forces": forces}
    output = process.run(Task(forces, info), Batch.of([calculation.structure]))
    return _Record(output.energies[0], output.seconds, output.properties[0].forces)


def _describe(spec: ModelSpec, identity: Mapping[str, Any], k_length: float) -> Results:
    parts = [identity["calculator"] or spec.label]
    parts += [f"weights {identity['weights'][:12]}"] if identity["weights"] else []
    parts += [f"k-meshes of {k_length:g} A" if identity["mesh"] else "no k-mesh"]
    keys = ("settings", "head", "dtype", "versions")
    settings = {key: identity[key] for key in keys if identity[key]}
    return Results(", ".join(parts), str(settings))


def _saved(folder: Path, wanted: Named) -> dict[str, _Record]:
    saved = {}
    for path in folder.glob("*.json"):
        if path.stem in wanted:
            try:
                record = json.loads(path.read_text(encoding="utf-8"))
                energy, seconds = float(record["energy"]), float(record["seconds"])
                if (forces := record.get("forces")) is not None:
                    shape = wanted[path.stem][1].structure.positions.shape
                    forces = np.array(forces, dtype=float).reshape(shape).tolist()
                saved[path.stem] = _Record(energy, seconds, forces)
            except (ValueError, KeyError, TypeError):
                say(f"{path} is damaged, so it is computed again.")
    return saved


def _check_saved(
    process: ChildBackend, wanted: Named, saved: Mapping[str, _Record], folder: Path
) -> None:
    """Repeat the quickest saved calculation of each element.

    A factory can read what its identity does not show: weights, pseudopotentials, variables.
    """
    if saved:
        say(f"{len(saved)} of {len(wanted)} are saved. Checking that they can be repeated.")
    checked: set[str] = set()
    for key in sorted(saved, key=lambda key: saved[key].seconds):
        name, calculation = wanted[key]
        if calculation.structure.elements <= checked:
            continue
        try:
            energy = _compute(process, calculation, forces=False).energy
        except ModelError as error:
            raise CleavageError(f"{name} was computed before, but fails now: {error}") from error
        if not abs(energy - saved[key].energy) <= REPEATS_WITHIN * len(calculation.structure):
            raise CleavageError(
                f"The calculator has changed: {name} was {saved[key].energy:.6f} eV and is now "
                f"{energy:.6f} eV. Undo the change to go on, or remove {folder} to start again."
            )
        checked |= calculation.structure.elements
