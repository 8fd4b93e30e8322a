"""For DFT that runs elsewhere: write a folder for each calculation, and read the results back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms
from ase.io.formats import ioformats

from pytest_cleavage.build.crystals import read_with_ase
from pytest_cleavage.build.cut import MOST_SLAB_ATOMS
from pytest_cleavage.build.label import Results
from pytest_cleavage.build.surface import Calculation, Surface, calculations
from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError, nearest, some
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import inputs, xyz

INDEX = "unlabelled.extxyz"
#: In Å: above the rounding of any code's output, and below what a relaxation moves.
SAME_WITHIN = 2e-3

# What codes that still print an energy write when they give up.
_UNCONVERGED = re.compile(
    r"EDIFF was not reached|hard stop was set|convergence NOT achieved|Did not converge"
    r"|SCF run NOT converged|SCF_NOT_CONV|was not enough SCF cycles to converge"
)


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
    frames = (
        s.slab.frame(**s.labels, job=jobs[s.slab.key]) + s.bulk.frame(job=jobs[s.bulk.key])
        for s in surfaces
    )
    files.write_text(folder / INDEX, "".join(frames))  # Last, so that it marks a whole export.
    return len(named)


def _write_as(kind: str, calculation: Calculation, job: Path) -> None:
    # ASE's writers that fail do so for want of a code's settings, and so on the first job.
    scratch = job.with_name(f".{job.name}")
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        ase.io.write(scratch, calculation.structure.atoms(), format=kind)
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


def collect(folder: Path, pattern: str) -> tuple[list[Surface], Results]:
    """The exported surfaces, and the energy in each job's file that matches `pattern`."""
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
            results.energies[key] = _energy(found[0], calculation.structure)
        except (CleavageError, ValueError) as error:
            results.failures[key] = str(error)
    return surfaces, results


def _read_index(path: Path) -> tuple[list[Surface], Mapping[str, str]]:
    if not path.is_file():
        raise CleavageError(f"There is no {path}: --collect takes a folder that --export wrote.")
    with inputs.open_text(path) as text:
        frames = list(xyz.frames(str(path), text, MOST_SLAB_ATOMS))
    try:
        parts = [Calculation(f.structure(), _integers(f.info["kpts"])) for f in frames]
        jobs = {part.key: frame.info["job"] for part, frame in zip(parts, frames, strict=True)}
        surfaces = [
            Surface(f.info["mpid"], _integers(f.info["miller"]), int(f.info["term"]), slab, bulk)
            for f, slab, bulk in zip(frames[::2], parts[::2], parts[1::2], strict=True)
        ]
    except (KeyError, ValueError) as error:
        raise CleavageError(f"{path} is not as --export wrote it ({error!r}).") from error
    return surfaces, jobs


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split()))


def _energy(path: Path, written: Structure) -> float:
    atoms = read_with_ase(path, "-1:")[-1]
    if not _converged(path):
        raise CleavageError(f"{path} did not converge")
    if difference := _difference(atoms, written):
        raise CleavageError(f"{path} is not of the structure that was written: {difference}")
    energy = getattr(atoms.calc, "results", {}).get("energy")
    if energy is None or not np.isfinite(energy):
        raise CleavageError(f"{path} holds no energy")
    return float(energy)


def _converged(path: Path) -> bool:
    with inputs.OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
        text = stream.read().decode("latin-1")  # A result may be binary, such as a trajectory.
    # VASP 5, and vasprun.xml in any version, show it only by using every step that they may.
    if limit := re.search(r'\bNELM(?:\s*=|">)\s*(\d+)', text):
        steps = re.findall(r"Iteration\s*\d+\(\s*(\d+)\)", text) or [text.count("<scstep>")]
        if int(steps[-1]) >= int(limit[1]):
            return False
    return not _UNCONVERGED.search(text)


def _difference(atoms: Atoms, written: Structure) -> str | None:
    """Codes reorder and wrap atoms, move the origin and turn the cell. None of those counts."""
    if sorted(atoms.numbers) != sorted(written.numbers):
        return f"it has {atoms.get_chemical_formula()}"
    cell = written.cell
    lengths = np.linalg.norm(cell, axis=1)
    strain = abs(atoms.cell.array @ atoms.cell.array.T - cell @ cell.T)
    if not (strain < SAME_WITHIN * np.add.outer(lengths, lengths)).all():
        return "the cell differs"
    ours, theirs = written.fractional, atoms.get_scaled_positions(wrap=False)
    alike = written.numbers[:, None] == atoms.numbers[None, :]
    for origin in theirs[alike[0]]:
        offsets = (ours - ours[0])[:, None] - (theirs - origin)[None, :]
        distances = np.linalg.norm((offsets - np.rint(offsets)) @ cell, axis=2)
        if ((distances < SAME_WITHIN) & alike).any(axis=1).all():
            return None
    return "the atoms have moved, and a reference must be unrelaxed"
