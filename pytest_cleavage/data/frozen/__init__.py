"""The geometries of `approach` and `adhesion`, frozen so that no library's update moves them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import inputs, xyz
from pytest_cleavage.data.dataset import Contents, Row, Source

NAME = "frozen"
FOLDER = Path(__file__).parent

#: The longest cutoff, in Å, for which separate parts and periodic images do not see each other.
OUT_OF_SIGHT = 12.5


def fingerprint(suite: str, source: Source) -> list[str]:
    """The cache key of a suite's file."""
    if source.location != NAME:
        raise CleavageError(
            f"The {suite} suite runs only on its own geometries, not on {source.location}. "
            "Leave out --cleavage-data."
        )
    return inputs.fingerprint(FOLDER / f"{suite}.extxyz", inputs.XYZ)


def read(suite: str, rows: Callable[[xyz.Frame], Iterable[Row]]) -> Contents:
    path = FOLDER / f"{suite}.extxyz"
    with inputs.open_text(path) as text:
        return Contents([row for frame in xyz.frames(str(path), text, 100) for row in rows(frame)])
