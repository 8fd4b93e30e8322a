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
from ase.data import atomic_numbers, chemical_symbols

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure

#: In characters. A million atoms with forces take half of this.
LARGEST_FRAME = 256 << 20
_LINES_AT_ONCE = 32

# No part can run on past the start of another like it, so the time is linear in the line's length.
_QUOTED = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_ARRAY = r"\[[^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*\]|\{[^{}]*\}|\([^()]*\)"
#: One `key=value` of a comment line. The groups are the key, and the value with its quotes.
PAIR = re.compile(rf"""(?<![^\s="'])([^\s="']+)"?\s*=\s*({_QUOTED}|'[^']*'|{_ARRAY}|\S*)""")
_FIELD = re.compile(rf"{_QUOTED}|\S+")
_FORTRAN_EXPONENT = re.compile(r"(?<=[0-9.])[dD](?=[-+]?[0-9])")


def to_float(text: str) -> float:
    """A number, whose exponent may be Fortran's: 1.5D+01. Raises ValueError."""
    return float(_FORTRAN_EXPONENT.sub("e", text))


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] not in "\"'" or value[-1] != value[0]:
        return value
    return re.sub(r'\\(["\\])', r"\1", value[1:-1]) if "\\" in value else value[1:-1]


def floats(rows: list[list[str]]) -> np.ndarray:
    try:
        return np.array(rows, dtype=float)
    except ValueError:
        return np.array([[to_float(text) for text in row] for row in rows])


@dataclass(frozen=True)
class Frame:
    where: str  # the file and the line, for messages
    comment: str  # with its line end, as are the atoms' lines
    lines: list[str]

    @functools.cached_property
    def info(self) -> dict[str, str]:
        """The comment line's values, by lower-case key."""
        return {key.lower(): _unquoted(value) for key, value in PAIR.findall(self.comment)}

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
        return floats([values]).reshape(3, 3)

    def numbers(self) -> np.ndarray:
        if "z" in self.names and "species" not in self.names:
            numbers = [int(field[0]) for field in self._column("z", 1)]
            if wrong := [number for number in numbers if not 0 < number < len(chemical_symbols)]:
                raise ValueError(f"{wrong[0]} is not an atomic number")
            return np.array(numbers, np.uint8)
        try:
            symbols = [field[0].strip('"') for field in self._column("species", 1)]
            return np.array([atomic_numbers[s.capitalize()] for s in symbols], np.uint8)
        except KeyError as error:
            raise ValueError(f"{error} is not an element") from None

    def structure(self) -> Structure:
        """Raises ValueError with the cause."""
        return Structure(self.numbers(), floats(self._column("pos", 3)), self.cell())

    def vectors(self, name: str) -> np.ndarray | None:
        """A column of three numbers an atom, if the frame has it."""
        return floats(self._column(name, 3)) if name in self.names else None

    @property
    def names(self) -> list[str]:
        """Of the columns, in lower case."""
        return self._layout[::3]

    def column(self, name: str) -> list[list[str]]:
        """Each atom's fields, however many the column has."""
        return self._column(name, int(self._layout[3 * self.names.index(name) + 2]))

    @functools.cached_property
    def _layout(self) -> list[str]:
        return self.info.get("properties", "species:S:1:pos:R:3").lower().split(":")

    def _column(self, name: str, width: int) -> list[list[str]]:
        layout = self._layout
        if name not in layout[::3]:
            raise ValueError(f"its Properties have no {name}")
        start = sum(map(int, layout[2::3][: layout[::3].index(name)]))
        end = start + width
        fields = [
            (_FIELD.findall(line) if '"' in line else line.split(None, end))[start:end]
            for line in self.lines
        ]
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
        where, digits = f"{name}, line {number}", first.strip()
        count = int(digits) if len(digits) < 19 and digits.isdecimal() else 0
        if not count:
            raise CleavageError(f"{where}: expected a count of atoms, not {digits[:40]!r}.")
        if count > most_atoms:
            raise CleavageError(f"{where}: {count:,} atoms; the limit is {most_atoms:,}.")
        body = _take(where, lines, count + 1)
        if len(body) <= count:
            raise CleavageError(f"{where}: the file ends inside this frame of {count} atoms.")
        number += count + 1
        yield Frame(where, body[0], body[1:])


def _take(where: str, lines: Iterator[str], count: int) -> list[str]:
    if count <= _LINES_AT_ONCE:
        return list(itertools.islice(lines, count))
    taken: list[str] = []
    size = 0
    while more := list(itertools.islice(lines, min(_LINES_AT_ONCE, count - len(taken)))):
        taken += more
        size += sum(map(len, more))
        if size > LARGEST_FRAME:
            raise CleavageError(f"{where}: this frame has over {LARGEST_FRAME >> 20} MiB.")
    return taken
