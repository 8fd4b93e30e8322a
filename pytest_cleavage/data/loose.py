"""Frames as users have them: a trainer's extxyz, ASE's files, and folders of DFT output."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from ase import Atoms
from ase.constraints import FixAtoms, FixCartesian, FixScaled

from pytest_cleavage.core import geometry
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import extras, folders, inputs, records, run_log, values, xyz
from pytest_cleavage.data.doubts import LEAST_VACUUM

MOST_FRAMES = 1_000_000
#: The keys of a frame, or the parameters of its calculator, that put its energy on a scale.
_SETTINGS = {"head", "labelled_by", "settings", "functional", "xc", "gga", "metagga", "ivdw"}
_SETTINGS |= {"encut", "ecutwfc", "input_dft", "mode"}
FIXING = (FixAtoms, FixCartesian, FixScaled)
_LAYOUT = ("lattice", "properties", "pbc")
_RESULTS = (*inputs.XYZ, ".db", ".traj", ".aselmdb", ".pwo")


@dataclass(frozen=True, eq=False)
class Frame:
    where: str
    #: As the file has it, though its cell may be open.
    given: Structure
    pbc: Sequence[bool]
    energy: float | None = None
    #: Its other keys, in lower case.
    info: Mapping[str, Any] = field(default_factory=dict)
    #: Gives the forces, the fixed atoms and the magnetic moments. Most frames are never asked.
    read_columns: Callable[[], tuple[Any, Any, Any]] = lambda: (None, None, None)
    #: Of a DFT code's run.
    converged: bool = True
    run_settings: Mapping[str, str] = field(default_factory=dict)

    @functools.cached_property
    def columns(self) -> tuple[np.ndarray | None, np.ndarray | None, np.ndarray | None]:
        try:
            return self.read_columns()
        except ValueError as error:
            raise CleavageError(f"{self.where}: {error}.") from None

    @functools.cached_property
    def structure(self) -> Structure:
        """With vacuum along its open axes."""
        try:
            made = geometry.in_vacuum(self.given, self.pbc)
            geometry.check_cell(made, "structure")
        except ValueError as error:
            raise CleavageError(f"{self.where}: {error}.") from None
        return made

    @functools.cached_property
    def kind(self) -> Literal["bulk", "slab", "molecule"]:
        """A wire counts as a molecule."""
        gaps = geometry.widest_gaps(self.structure)
        if gaps[0] < LEAST_VACUUM:
            return "bulk"
        return "slab" if gaps[1] < LEAST_VACUUM else "molecule"

    @property
    def file(self) -> str:
        return self.where.rpartition(", ")[0] or self.where

    @property
    def settings(self) -> dict[str, str]:
        return {n: str(self.info[n]) for n in _SETTINGS & self.info.keys()} | {**self.run_settings}


def clashes_in(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str:
    """The settings in which two frames differ, so that their energies are on different scales."""
    differing = sorted(name for name in ours if theirs.get(name, ours[name]) != ours[name])
    listed = [f"{name} {ours[name]} and {theirs[name]}" for name in differing]
    return some(listed) if listed else ""


def fingerprint(path: Path) -> list[str]:
    """What identifies the names and the contents of the files that `read` would take."""
    return [
        f"{file.relative_to(path)} {inputs.fingerprint(file, [inputs.kind(file)])}"
        for file in files_in(path)
    ]


def read(paths: Sequence[Path]) -> Iterator[Frame]:
    """Of a folder, the files that hold results. A named file may be in any of ASE's formats."""
    found = [file for path in paths for file in files_in(path)]
    frames = (frame for file in dict.fromkeys(found) for frame in _frames(file))
    for count, frame in enumerate(progress_bar(frames, "Reading frames")):
        if count == MOST_FRAMES:
            raise CleavageError(f"There are more than the limit of {MOST_FRAMES:,} frames.")
        yield frame


def files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise CleavageError(f"There is no file or folder {path}.")
    found = [file for file in folders.walk(path) if _holds_results(file)]
    # Both are of one run, and only OUTCAR is whole in a run that was cut short.
    with_outcar = {file.parent for file in found if file.name.startswith("OUTCAR")}
    found = [f for f in found if not (f.name.startswith("vasprun") and f.parent in with_outcar)]
    if not found:
        kinds = f"OUTCAR, vasprun.xml, output of pw.x or {', '.join(_RESULTS)} file"
        raise CleavageError(f"{path} holds no {kinds}.")
    return found


def _holds_results(file: Path) -> bool:
    is_vasp = file.name.startswith(("OUTCAR", "vasprun"))
    return is_vasp or inputs.kind(file) in _RESULTS or _is_espresso(file)


def _is_espresso(file: Path) -> bool:
    if inputs.kind(file) not in (".out", ".log", ".pwo", ".txt"):
        return False
    with inputs.reading(str(file)), inputs.OPENERS.get(file.suffix, open)(file, "rb") as stream:
        return b"Program PWSCF" in stream.read(4096)


def _frames(path: Path) -> Iterator[Frame]:
    if inputs.kind(path) not in (*inputs.XYZ, ".zip"):
        yield from _by_ase(path)
        return
    for name, opened in inputs.texts(path, inputs.XYZ):
        with opened as text:
            frame = None
            for frame in xyz.frames(name, text, records.MOST_ATOMS):
                try:
                    yield _from_xyz(frame)
                except ValueError as error:
                    raise CleavageError(f"{frame.where}: {error}.") from None
        if frame is None:
            raise CleavageError(f"{name} is empty.")


def _from_xyz(frame: xyz.Frame) -> Frame:
    has_cell = "lattice" in frame.info
    cell = frame.cell() if has_cell else np.zeros((3, 3))
    # As ML-PEG stores a relaxed structure beside its start.
    is_relaxed = "dft_positions" in frame.names and "dft_energy" in frame.info
    positions = frame.vectors("dft_positions" if is_relaxed else "pos")
    structure = Structure(frame.numbers(), np.array(positions, float), cell)
    if (
        structure.positions.ndim != 2
        or not np.isfinite([structure.positions.sum(), cell.sum()]).all()
    ):
        raise ValueError("a coordinate is missing or not finite")
    where, comment, text = frame.where, frame.comment, "".join(frame.lines)  # Half the memory.

    def read_columns() -> tuple[Any, Any, Any]:
        lines = xyz.Frame(where, comment, text.splitlines())
        columns = {name: functools.partial(lines.column, name) for name in lines.names}
        moments = columns.get("initial_magmoms", lambda: None)()
        forces = extras.forces({}, columns, len(structure))[1]
        return forces, extras.fixed(columns, cell)[1], moments and xyz.floats(moments).squeeze()

    info = {key: value for key, value in frame.info.items() if key not in _LAYOUT}
    pbc = frame.pbc if has_cell else [False] * 3
    return Frame(frame.where, structure, pbc, _energy(info), info, read_columns)


def _energy(info: Mapping[str, Any]) -> float | None:
    for name in records.FIELDS["slab_energy"]:
        if not values.is_missing(info.get(name)):
            return values.number(info[name], name)
    return None


def _by_ase(path: Path) -> Iterator[Frame]:
    import ase.db  # Slow to import.
    import ase.io

    is_espresso, is_binary = _is_espresso(path), inputs.kind(path) in (".db", ".traj", ".aselmdb")
    with inputs.reading(str(path)):
        text = "" if is_binary else run_log.read(path)
    converged, settings, count = run_log.converged(text), run_log.settings(text), 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            kind = "espresso-out" if is_espresso else None
            images = ase.io.iread(path, ":", kind, do_not_split_by_at_sign=True)
            if inputs.kind(path) == ".db":
                images = map(_with_its_keys, ase.db.connect(path).select())
            for count, atoms in enumerate(images, 1):
                frame = from_ase(f"{path}, structure {count}", atoms)
                yield replace(frame, converged=converged, run_settings=settings)
    except Exception as error:  # Each of ASE's readers fails in its own way.
        if not settings:
            why = f"{type(error).__name__}: {error}"
            raise CleavageError(f"ASE cannot read {path} ({why}).") from error
        count = 0
    if not count and not settings:
        raise CleavageError(f"ASE finds no structure in {path}.")
    if not count:  # One job that died must not stop the reading of a folder.
        nothing = Structure(np.zeros(0, np.uint8), np.zeros((0, 3)), np.eye(3))
        yield Frame(str(path), nothing, [True] * 3, converged=False)


def _with_its_keys(row: Any) -> Atoms:
    atoms = row.toatoms()
    atoms.info |= {**row.get("calculator_parameters", {}), **row.data, **row.key_value_pairs}
    return atoms


def from_ase(where: str, atoms: Atoms) -> Frame:
    results = getattr(atoms.calc, "results", {})
    keys = {**getattr(atoms.calc, "parameters", {}), **atoms.info, **atoms.arrays, **results}
    keys = {name.lower(): value for name, value in keys.items()}
    info = {name: value for name, value in keys.items() if isinstance(value, str | int | float)}
    info |= {name: keys[name] for name in _SETTINGS & keys.keys()}
    if not math.isfinite(atoms.positions.sum() + atoms.cell.array.sum()):
        raise ValueError("a coordinate is not finite")

    def read_columns() -> tuple[Any, Any, Any]:
        forces = extras.forces(keys, {}, len(atoms))[1]
        return forces, fixed_in(atoms), keys.get("initial_magmoms")

    return Frame(where, Structure.of(atoms), atoms.pbc.tolist(), _energy(keys), info, read_columns)


def fixed_in(atoms: Atoms) -> np.ndarray | None:
    """For each atom and Cartesian axis, whether ASE's constraints hold it still."""
    pushes = np.ones((len(atoms), 3))
    for constraint in atoms.constraints:
        if isinstance(constraint, FIXING):
            constraint.adjust_forces(atoms, pushes)
    return None if np.allclose(pushes, 1) else ~np.isclose(pushes, 1)
