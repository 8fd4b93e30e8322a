"""Run the calculations one by one, saving each, and go on from those that an earlier run saved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pytest_cleavage.build.gpaw_recipe import FIRST_MOMENTS, FOR_RELAXING
from pytest_cleavage.build.progress import Progress
from pytest_cleavage.build.relax import Relaxed, Relaxer
from pytest_cleavage.build.results import Results, say
from pytest_cleavage.build.surface import Calculation, Surface, calculations
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import some
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.errors import ModelError
from pytest_cleavage.models.process.child import ChildBackend, Placement
from pytest_cleavage.models.spec import ModelSpec

GPAW = ModelSpec("gpaw", "gpaw", factory="pytest_cleavage.build.gpaw_recipe:Recipe")
GPAW_FOR_RELAXING = replace(GPAW, options=FOR_RELAXING)
#: The grid changes with the cell. At the usual cutoff, that makes an oxide's curve rough.
GPAW_FOR_CURVES = replace(GPAW, options={"mode": FOR_RELAXING["mode"]})


def run(
    surfaces: Sequence[Surface],
    spec: ModelSpec,
    placement: Placement,
    progress: Path,
    k_length: float | None,
    relaxer: Relaxer | None = None,
) -> Results:
    slabs = {surface.material: surface.slab for surface in surfaces}
    polar = any(surface.slab.polar for surface in surfaces)
    sample = surfaces[0].bulk.structure
    with started(spec, placement, progress, k_length, slabs, sample, polar) as (saved, results):
        wants_forces = {surface.slab.key for surface in surfaces}
        compute(saved, calculations(surfaces), wants_forces, results, relaxer)
    return results


@contextmanager
def started(
    spec: ModelSpec,
    placement: Placement,
    progress: Path,
    k_length: float | None,
    named: Mapping[str, Calculation],
    sample: Structure,
    polar: bool = False,
) -> Iterator[tuple[Progress, Results]]:
    """Load the calculator, and say what it will make of the `named` calculations' moments."""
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
        is_potential = identity.pop("is_potential")  # It is no part of the folder's name.
        if is_potential and polar:
            say(f"{spec.label} is a short-range potential, so no dipole correction is applied.")
        if is_potential and any(each.moments is not None for each in named.values()):
            say(f"{spec.label} is a potential, so the crystals' magnetic moments are not used.")
        elif identity["mesh"]:
            say_what_has_no_moments(named, spec.factory == GPAW.factory)
        if identity["parameters"] is None:
            del identity["parameters"]
        # Another calculator has another folder, so neither uses nor harms the other's results.
        folder = progress / files.checksum([spec.name, spec.checkpoint, identity])[:16]
        results = _describe(spec, identity, k_length)
        say(f"Labelling with {results.labelled_by}. Each result is saved in {folder}.")
        if not folder.is_dir() and progress.is_dir():
            say("The results saved there before are of another calculator, and are not used.")
        files.write_text(folder / "calculator.txt", results.labelled_by + "\n")
        yield Progress(process, folder), results


def say_what_has_no_moments(named: Mapping[str, Calculation], by_recipe: bool) -> None:
    names = [
        name
        for name, each in named.items()
        if each.moments is None and each.structure.elements & FIRST_MOMENTS.keys()
    ]
    if names:
        outcome = "each starts as a ferromagnet" if by_recipe else "set the spin in your DFT code"
        say(f"No magnetic moments were given for {some(names)}, so {outcome}.")


def compute(
    progress: Progress,
    wanted: Mapping[str, tuple[str, Calculation]],
    slabs: Set[str],
    results: Results,
    relaxer: Relaxer | None = None,
) -> None:
    """`wanted` has a name for each, by its key. The `slabs` get forces, and may be relaxed."""
    saved = {key: found for key, (_, each) in wanted.items() if (found := progress.read(each))}
    progress.check(wanted, saved)
    for key, record in saved.items():
        results.add(key, record.energy, record.forces)
    if count := len(slabs & saved.keys() - results.forces.keys()):
        say(
            f"{count} slabs were saved without forces. Their energies are used, and they get "
            f"no ref_forces. To compute everything again, remove {progress.folder}."
        )
    todo = [key for key in wanted if key not in saved or (relaxer and key in slabs)]
    done = len(wanted) - len(todo)
    # The bar is for a terminal, and the lines are for a job's log.
    with tqdm(todo, total=len(wanted), initial=done, disable=None, leave=False) as bar:
        for count, key in enumerate(bar, done + 1):
            name, calculation = wanted[key]
            bar.set_description(name)
            try:
                record = saved.get(key) or progress.add(name, calculation, key in slabs, key)
                results.add(key, record.energy, record.forces)
                outcome = f"{record.energy:.6f} eV in {record.seconds:.1f} s"
                if relaxer and key in slabs:
                    results.relaxed[key] = _relax(progress, relaxer, name, calculation)
                    outcome += f", and {results.relaxed[key].energy:.6f} eV relaxed"
            except ModelError as error:
                results.failures[key] = " ".join(str(error).split())
                outcome = f"FAILED: {results.failures[key]}"
            say(f"[{count}/{len(wanted)}] {name}: {outcome}")


def _relax(progress: Progress, relaxer: Relaxer, name: str, slab: Calculation) -> Relaxed:
    def single_point(structure: Structure) -> tuple[float, Any]:
        step = replace(slab, structure=structure)
        if (record := progress.read(step)) is None:
            record = progress.add(f"{name}, relaxing", step, forces=True, series=slab.key)
            largest = np.linalg.norm(record.forces or [[np.nan]], axis=1).max()
            say(
                f"  {name}: {record.energy:.6f} eV and forces of up to {largest:.3f} eV/Å, "
                f"in {record.seconds:.1f} s"
            )
        return record.energy, record.forces

    start_file = progress.folder / f"{slab.key}.start"
    return relaxer.relax(slab.structure, single_point, start_file, slab.moments)


def _describe(spec: ModelSpec, identity: Mapping[str, Any], k_length: float | None) -> Results:
    parts = [identity["calculator"] or spec.label]
    parts += [f"weights {identity['weights'][:12]}"] if identity["weights"] else []
    meshes = f"k-meshes of {k_length:g} A" if k_length else "the default k-meshes"
    parts += [meshes if identity["mesh"] else "no k-mesh"]
    keys = ("settings", "head", "dtype", "versions")
    settings = {key: identity[key] for key in keys if identity[key]}
    return Results(", ".join(parts), str(settings))
