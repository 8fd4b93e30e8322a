"""The labelled data set."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_cleavage.build.results import Results, say
from pytest_cleavage.build.surface import Surface, calculations
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError, some

#: In eV/Å. Forces sum to zero, so their mean over a slab is a lower bound on their error.
MOST_MEAN_FORCE = 0.01


def check_target(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    if path.exists() and any(path.resolve().is_relative_to(each.resolve()) for each in inputs):
        raise CleavageError(f"{path} is among the files that are read. Choose another name.")
    if path.suffix.lower() not in (".extxyz", ".xyz"):
        raise CleavageError(f"The output is extended XYZ: name it {path.with_suffix('.extxyz')}.")
    if path.is_dir():
        raise CleavageError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not overwrite:
        raise CleavageError(f"{path} exists. Choose another name, or add --overwrite.")


def write(path: Path, surfaces: Sequence[Surface], results: Results, skip_failed: bool) -> int:
    """Report what failed, write the set if it may be written, and give the exit status."""
    named = calculations(surfaces)
    problems = [f"{named[key][0]}: {why}" for key, why in results.failures.items()]
    frames, unbalanced, with_forces = [], [], 0
    for surface in surfaces:
        if calculations([surface]).keys() & results.failures.keys():
            continue
        reference = round(surface.cleavage_energy(results.energies), 9)
        if reference == 0:
            problems.append(
                f"{surface.id}: the cleavage energy is zero, so it has no relative error"
            )
            continue
        if reference < 0:
            say(f"{surface.id} has a negative cleavage energy: {1000 * reference:.1f} meV/Å².")
        forces = results.forces.get(surface.slab.key)
        if forces is not None and not np.linalg.norm(forces.mean(axis=0)) <= MOST_MEAN_FORCE:
            unbalanced.append(surface.id)
            forces = None
        with_forces += forces is not None
        vectors = {} if forces is None else {"ref_forces": forces}
        after = {}
        if relaxed := results.relaxed.get(surface.slab.key):
            vectors |= {"relaxed_positions": relaxed.positions, "relaxed_forces": relaxed.forces}
            energy = surface.cleavage_energy(results.energies | {surface.slab.key: relaxed.energy})
            after = {"ref_surface_energy": round(energy, 9), "relaxed_dft_energy": relaxed.energy}
        slab = surface.slab.frame(
            vectors,
            **surface.labels,
            ref_cleavage_energy=reference,
            ref_unit="eV/A^2",
            dft_energy=results.energies[surface.slab.key],
            **after,
            **surface.curve_labels(results.energies),
            labelled_by=results.labelled_by,
            **({"settings": results.settings} if results.settings else {}),
        )
        frames.append(slab + surface.bulk.frame(dft_energy=results.energies[surface.bulk.key]))
    if unbalanced:
        say(
            f"The forces on {some(unbalanced)} are left out: their mean is not within "
            f"{MOST_MEAN_FORCE} eV/Å of zero. Tighter convergence usually mends that."
        )
    if problems:
        heading = f"No reference for {len(surfaces) - len(frames)} of {len(surfaces)} slabs:"
        say("\n  ".join([heading, *problems]))
    if not frames or problems and not skip_failed:
        advice = ", or add --skip-failed to leave those slabs out" if frames else ""
        say(f"{path} was not written. Mend the cause and run the command again{advice}.")
        return 1
    files.write_text(path, "".join(frames))
    made = {"relaxed": results.relaxed, "decohesion": any(each.curve for each in surfaces)}
    suite = "".join(f" --cleavage-suite={name}" for name in made if made[name])
    print(
        f"Wrote {len(frames)} slabs to {path}, {with_forces} with forces. "
        f"Use it with pytest{suite} --cleavage-data={path}"
    )
    return 0
