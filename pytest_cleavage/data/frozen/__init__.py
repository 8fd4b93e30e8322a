"""The geometries of `approach` and `adhesion`, frozen so that no library's update moves them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pytest_cleavage.data import inputs, store, xyz
from pytest_cleavage.data.dataset import Dataset, Row, Source
from pytest_cleavage.errors import CleavageError

NAME = "frozen"
FOLDER = Path(__file__).parent

#: The longest cutoff, in Å, for which separate parts and periodic images do not see each other.
OUT_OF_SIGHT = 12.5


def open_frozen(
    suite: str, source: Source, rows: Callable[[xyz.Frame], Iterable[Row]], settings: object
) -> Dataset:
    """`settings` is whatever, besides the suite's file, decides its rows."""
    if source.location != NAME:
        raise CleavageError(
            f"The {suite} suite runs only on its own geometries, not on {source.location}. "
            "Leave out --cleavage-data."
        )
    path = FOLDER / f"{suite}.extxyz"

    def read() -> store.Contents:
        with inputs.open_text(path) as text:
            frames = xyz.frames(str(path), text, most_atoms=100)
            return store.Contents([row for frame in frames for row in rows(frame)])

    return store.convert_once(NAME, [suite, inputs.fingerprint(path, inputs.XYZ), settings], read)
