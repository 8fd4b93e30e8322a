"""Extended XYZ, one frame at a time, with every value kept as the text that the file has.

ASE's reader needs to seek, stops without a word at a blank line, and turns the Miller index
"001" into 1 and the formula InF into infinity.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure

#: One `key=value` of a comment line. The groups are the key, and the value with its quotes.
PAIR = re.compile(
    r"""([^\s="']+)\s*=\s*("(?:[^"\\]|\\.)*"|'[^']*'|\[\[.*?\]\]|\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|\S*)"""
)


@dataclass(frozen=True)
class Frame:
    where: str  # the file and the line, for messages
    comment: str  # with its line end, as are the atoms' lines
    lines: list[str]

    @functools.cached_property
    def info(self) -> dict[str, str]:
        """The comment line's values, by lower-case key."""
        return {key.lower(): value.strip("\"'") for key, value in PAIR.findall(self.comment)}

    @property
    def pbc(self) -> list[bool]:
        flags = re.findall(r"\w+", self.info.get("pbc", "T T T"))
        if len(flags) not in (1, 3):
            raise ValueError(f"pbc={self.info['pbc']!r} is not three of T and F")
        return [flag[0] in "Tt1" for flag in flags] * (3 // len(flags))

    def cell(self) -> np.ndarray:
        values = re.findall(r"[^\s,\[\]{}]+", self.info.get("lattice", ""))
        if len(values) != 9:
            raise ValueError('it has no Lattice="..." with nine numbers')
        return np.array(values, dtype=float).reshape(3, 3)

    def numbers(self) -> np.ndarray:
        try:
            symbols = [field[0] for field in self._column("species", 1)]
            return np.array([atomic_numbers[s.capitalize()] for s in symbols], np.uint8)
        except KeyError as error:
            raise ValueError(f"{error} is not an element") from None

    def structure(self) -> Structure:
        """Raises ValueError with the cause."""
        return Structure(self.numbers(), np.array(self._column("pos", 3), dtype=float), self.cell())

    def vectors(self, name: str) -> list[list[str]] | None:
        """A column of three numbers an atom, if the frame has it."""
        return self._column(name, 3) if name in self._layout[::3] else None

    @property
    def _layout(self) -> list[str]:
        return self.info.get("properties", "species:S:1:pos:R:3").lower().split(":")

    def _column(self, name: str, width: int) -> list[list[str]]:
        layout = self._layout
        if name not in layout[::3]:
            raise ValueError(f"its Properties have no {name}")
        start = sum(map(int, layout[2::3][: layout[::3].index(name)]))
        fields = [line.split(None, start + width)[start : start + width] for line in self.lines]
        if any(len(field) < width for field in fields):
            raise ValueError(f"an atom's line has too few columns for {name}")
        return fields


def frames(name: str, text: Iterable[str], most_atoms: int) -> Iterator[Frame]:
    lines = iter(text)
    number = 0
    for first in lines:
        number += 1
        if not first.strip():
            continue
        where = f"{name}, line {number}"
        if not re.fullmatch(r"0*[1-9][0-9]{0,17}", first.strip()):
            raise CleavageError(f"{where}: expected a count of atoms, not {first.strip()[:40]!r}.")
        count = int(first)
        if count > most_atoms:
            raise CleavageError(f"{where}: {count:,} atoms; the limit is {most_atoms:,}.")
        body = list(itertools.islice(lines, count + 1))
        if len(body) <= count:
            raise CleavageError(f"{where}: the file ends inside this frame of {count} atoms.")
        number += count + 1
        yield Frame(where, body[0], body[1:])
