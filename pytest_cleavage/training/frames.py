"""A training set's frames: what they hold, and their energies."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ase.data import chemical_symbols

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.data import inputs, xyz

MOST_ATOMS = 1_000_000
#: The key that marks a shifted frame. Its value is what was added to the energy, in eV.
MARK = "u_shift"
_USUAL_ENERGY_KEYS = ("energy", "ref_energy")


def read(path: Path) -> Iterator[xyz.Frame]:
    """The frames of a file of any size and name, or of the extxyz files in a folder or a zip."""
    many = path.is_dir() or path.suffix.lower() == ".zip"
    texts = inputs.texts(path, inputs.XYZ) if many else [(str(path), inputs.open_text(path))]
    for name, opened in texts:
        with opened as text:
            yield from parse(name, text)


def parse(name: str, lines: Iterable[str]) -> Iterator[xyz.Frame]:
    frame = None
    for frame in xyz.frames(name, lines, MOST_ATOMS):
        yield frame
    if frame is None:
        raise CleavageError(f"{name} holds no frames.")


def composition(frame: xyz.Frame) -> dict[str, int]:
    try:
        counts = Counter(frame.numbers().tolist())
    except ValueError as error:
        raise CleavageError(f"{frame.where}: {error}.") from None
    return {chemical_symbols[number]: count for number, count in counts.items()}


def volume(frame: xyz.Frame) -> float | None:
    """In Å³, or None for a frame with no cell, such as a molecule."""
    if "lattice" not in frame.info:
        return None
    try:
        a, b, c, d, e, f, g, h, i = frame.cell().ravel().tolist()
    except ValueError as error:
        raise CleavageError(f"{frame.where}: {error}.") from None
    # Written out, since a call to NumPy for one small matrix costs a fifth of a frame's time.
    size = abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))
    if not math.isfinite(size):
        raise CleavageError(f"{frame.where}: its Lattice is not finite.")
    return size or None


def energy_key(frame: xyz.Frame, named: str | None, option: str) -> str:
    """The key that was named with `option`, or else the only usual one that the frame has."""
    wanted = [named.lower()] if named else _USUAL_ENERGY_KEYS
    found = [key for key in wanted if key in frame.info]
    if len(found) == 1:
        return found[0]
    problem = f"both {' and '.join(found)}" if found else f"no {named or 'energy or REF_energy'}"
    raise CleavageError(
        f"{frame.where}: the frame has {problem}. Name the energy's key with {option}. "
        f"Its keys are {some(list(frame.info), 20) or 'none'}."
    )


def raw_energy(frame: xyz.Frame, key: str) -> float:
    """An energy in eV that has had no correction."""
    energy = _number(frame.info[key])
    if not math.isfinite(energy):
        raise CleavageError(
            f"{frame.where}: {key}={frame.info[key][:40]!r} is not a finite number."
        )
    # MPtrj holds each energy with and without Wang et al.'s corrections.
    if abs(energy - _number(frame.info.get("corrected_total_energy", ""))) < 1e-3:
        raise CleavageError(
            f"{frame.where}: {key} is the Materials Project's corrected energy, which is "
            "already shifted. Use the uncorrected one."
        )
    return energy


def refuse_shifted(frame: xyz.Frame) -> None:
    if MARK in frame.info:
        raise CleavageError(
            f"{frame.where}: this frame is already shifted ({MARK}={frame.info[MARK][:40]}). "
            "Use the file that it was made from."
        )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
