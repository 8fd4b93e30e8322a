"""A training set's frames: where they come from, and what they hold."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ase.data import chemical_symbols

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import inputs, xyz
from pytest_cleavage.training import aselmdb

Frame = xyz.Frame | aselmdb.Row

MOST_ATOMS = 1_000_000
#: The key that marks a shifted frame. Its value is what was added to the energy, in eV.
MARK = "u_shift"
#: The files of a folder that are read.
KINDS = (*inputs.XYZ, aselmdb.SUFFIX)


def check_path(path: Path) -> None:
    path.stat()
    if inputs.kind(path) in (".tar", ".tgz"):
        raise CleavageError(f"{path} is an archive: unpack it, and name the folder.")


def read(path: Path) -> Iterator[Frame]:
    """The frames of a file of any size and name, of a zip of extxyz files, or of a folder."""
    check_path(path)
    for file in inputs.files(path, KINDS, math.inf) if path.is_dir() else [path]:
        if inputs.kind(file) == aselmdb.SUFFIX:
            yield from aselmdb.rows(file)
            continue
        zipped = file.suffix.lower() == ".zip"
        alone = [(str(file), inputs.open_text(file))]
        for name, opened in inputs.texts(file, inputs.XYZ, math.inf) if zipped else alone:
            with opened as text:
                yield from parse(name, text)


def parse(name: str, lines: Iterable[str]) -> Iterator[xyz.Frame]:
    frame = None
    for frame in xyz.frames(name, lines, MOST_ATOMS):
        yield frame
    if frame is None:
        raise CleavageError(f"{name} holds no frames.")


def composition(frame: Frame) -> dict[str, int]:
    try:
        counts = Counter(frame.numbers().tolist())
    except ValueError as error:
        raise CleavageError(f"{frame.where}: {error}.") from None
    return {chemical_symbols[number]: count for number, count in counts.items()}


def volume(frame: Frame) -> float | None:
    """In Å³, or None for a frame with no cell, such as a molecule."""
    if isinstance(frame, xyz.Frame) and "lattice" not in frame.info:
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
