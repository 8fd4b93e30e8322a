"""For DFT that runs elsewhere: write a folder for each calculation, and read the results back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
from ase import Atoms
from ase.io.formats import ioformats

from pytest_cleavage.build import dipole
from pytest_cleavage.build.crystals import read_with_ase
from pytest_cleavage.build.cut import MOST_SLAB_ATOMS
from pytest_cleavage.build.polarity import is_polar
from pytest_cleavage.build.results import Results
from pytest_cleavage.build.surface import Calculation, Surface, calculations
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError, nearest, some
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import extras, inputs, run_log, values, xyz

INDEX = "unlabelled.extxyz"
DIPOLE_NOTE = "DIPOLE.txt"
#: In Å: above the rounding of any code's output, and below what a relaxation moves.
SAME_WITHIN = 2e-3


def export(surfaces: Sequence[Surface], folder: Path, kind: str | None) -> int:
    """Give the number of calculations. `kind` is a format of ASE's to write beside extxyz."""
    writable = [name for name, known in ioformats.items() if known.can_write]
    if kind and kind not in writable:
        raise CleavageError(f"ASE writes no format {kind!r}. {nearest(kind, writable)}")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise CleavageError(f"{folder} is not empty, and may hold results: name a new folder.")
    named = calculations(surfaces)
    jobs = {
        key: f"{number:04}-" + re.sub(r"[^\w.-]", "_", name.replace(",", ""), flags=re.ASCII)[-80:]
        for number, (key, (name, _)) in enumerate(named.items(), 1)
    }
    for key, (_, calculation) in named.items():
        if kind and kind != "extxyz":
            _write_as(kind, calculation, folder / jobs[key])
        files.write_text(folder / jobs[key] / "structure.extxyz", calculation.frame())
        if calculation.polar:
            note = dipole.instructions(calculation.structure.cell[2, 2])
            files.write_text(folder / jobs[key] / DIPOLE_NOTE, note)
    frames = []
    for surface in surfaces:
        curve = " ".join(jobs[each.key] for each in surface.curve.values())
        labels: dict[str, Any] = surface.labels | {"job": jobs[surface.slab.key]}
        labels |= {"curve_jobs": curve} if curve else {}
        frames += [surface.slab.frame(**labels)]
        frames += [surface.bulk.frame(job=jobs[surface.bulk.key])]
    files.write_text(folder / INDEX, "".join(frames))  # Last, so that it marks a whole export.
    return len(named)


def _write_as(kind: str, calculation: Calculation, job: Path) -> None:
    # ASE's writers that fail do so for want of a code's settings, and so on the first job.
    scratch = job.with_name(f".{job.name}")
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        ase.io.write(scratch, calculation.atoms(), format=kind)
        job.mkdir()
        scratch.replace(job / ("POSCAR" if kind == "vasp" else f"structure.{kind}"))
    except Exception as error:
        scratch.unlink(missing_ok=True)
        raise CleavageError(
            f"ASE cannot write {kind} from a structure alone ({type(error).__name__}: {error}). "
            "Leave out --format, and make the inputs from each structure.extxyz."
        ) from error
    if kind == "vasp":
        mesh = " ".join(map(str, calculation.kpts))
        files.write_text(job / "KPOINTS", f"pytest-cleavage\n0\nGamma\n{mesh}\n0 0 0\n")


def collect(folder: Path, pattern: str, dipole_corrected: bool) -> tuple[list[Surface], Results]:
    """The exported surfaces, and the results in each job's file that matches `pattern`.

    `dipole_corrected` is the user's word for the polar slabs whose files do not say.
    """
    if not pattern or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
        raise CleavageError("--result names a file inside each job's folder, such as OUTCAR.")
    surfaces, jobs = _read_index(folder / INDEX)
    results = Results()
    for key, (_, calculation) in calculations(surfaces).items():
        job = folder / jobs[key]
        try:
            found = sorted(job.glob(pattern))
            if len(found) != 1:
                names = some([path.name for path in found])
                raise CleavageError(
                    f"{job} has {f'several: {names}' if found else f'no {pattern}'}"
                )
            _check_run(found[0], calculation.polar, dipole_corrected)
            results.add(key, *_read_result(found[0], calculation.structure))
        except (CleavageError, ValueError, OSError, EOFError) as error:
            results.failures[key] = str(error)
    return surfaces, results


def _read_index(path: Path) -> tuple[list[Surface], Mapping[str, str]]:
    if not path.is_file():
        raise CleavageError(f"There is no {path}: --collect takes a folder that --export wrote.")
    with inputs.open_text(path) as text:
        frames = list(xyz.frames(str(path), text, MOST_SLAB_ATOMS))
    try:
        parts = [_calculation(frame) for frame in frames]
        # Found anew, as an earlier release's export does not mark its polar slabs.
        parts[::2] = [
            replace(slab, polar=is_polar(slab.structure, bulk.structure))
            for slab, bulk in zip(parts[::2], parts[1::2], strict=True)
        ]
        jobs = {part.key: frame.info["job"] for part, frame in zip(parts, frames, strict=True)}
        surfaces = [
            Surface(f.info["mpid"], _integers(f.info["miller"]), int(f.info["term"]), slab, bulk)
            for f, slab, bulk in zip(frames[::2], parts[::2], parts[1::2], strict=True)
        ]
        for place, frame in enumerate(frames[::2]):
            if names := frame.info.get("curve_jobs", "").split():
                surfaces[place] = surface = surfaces[place].with_curve(k_length=1)
                jobs.update(zip((each.key for each in surface.curve.values()), names, strict=True))
    except (KeyError, ValueError) as error:
        raise CleavageError(f"{path} is not as --export wrote it ({error!r}).") from error
    return surfaces, jobs


def _calculation(frame: xyz.Frame) -> Calculation:
    structure = extras.with_fixed(values.structure(frame, "structure"))
    has_moments = "initial_magmoms" in frame.names
    moments = xyz.floats(frame.column("initial_magmoms")).ravel() if has_moments else None
    return Calculation(structure, _integers(frame.info["kpts"]), moments=moments)


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split()))


def _check_run(path: Path, polar: bool, vouched_for: bool) -> None:
    """Before ASE reads it, as a run that gave up may have left nothing that ASE can read."""
    text = run_log.read(path)
    if not run_log.converged(text):
        raise CleavageError(f"{path} did not converge")
    if not polar:
        return
    corrected = run_log.dipole_corrected(text)
    if corrected is False:
        raise CleavageError(f"{path} is of a polar slab, and was run with no dipole correction")
    if corrected is None and not vouched_for:
        raise CleavageError(
            f"{path} is of a polar slab, and does not show a dipole correction. "
            "If it had one, add --dipole-corrected"
        )


def _read_result(path: Path, written: Structure) -> tuple[float, np.ndarray | None]:
    """The energy, and any forces as they act on the structure that was written."""
    atoms = read_with_ase(path, "-1:")[-1]
    try:
        order = _match(atoms, written)
    except ValueError as error:
        raise CleavageError(f"{path} is not of the structure that was written: {error}") from error
    results = getattr(atoms.calc, "results", {})
    energy, forces = results.get("energy"), results.get("forces")
    if energy is None or not np.isfinite(energy):
        raise CleavageError(f"{path} holds no energy")
    if forces is not None:
        forces = forces[order] @ np.linalg.solve(atoms.cell.array, written.cell)
    return float(energy), forces


def _match(atoms: Atoms, written: Structure) -> np.ndarray:
    """The index in `atoms` of each written atom. Raises ValueError with any difference.

    Codes reorder and wrap atoms, move the origin and turn the cell. None of those counts.
    """
    if sorted(atoms.numbers) != sorted(written.numbers):
        raise ValueError(f"it has {atoms.get_chemical_formula()}")
    cell = written.cell
    lengths = np.linalg.norm(cell, axis=1)
    strain = abs(atoms.cell.array @ atoms.cell.array.T - cell @ cell.T)
    if not (strain < SAME_WITHIN * np.add.outer(lengths, lengths)).all():
        raise ValueError("the cell differs")
    ours, theirs = written.fractional, atoms.get_scaled_positions(wrap=False)
    alike = written.numbers[:, None] == atoms.numbers[None, :]
    for origin in theirs[alike[0]]:
        offsets = (ours - ours[0])[:, None] - (theirs - origin)[None, :]
        distances = np.linalg.norm((offsets - np.rint(offsets)) @ cell, axis=2)
        same = (distances < SAME_WITHIN) & alike
        if same.any(axis=1).all():
            return same.argmax(axis=1)
    raise ValueError("the atoms have moved, and a reference must be unrelaxed")
