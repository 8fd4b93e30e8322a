"""A stream that stops at what no data file holds, before it uses too much memory or time."""

import io
import math
from typing import IO, Any

from pytest_cleavage.core.errors import CleavageError

#: In bytes. A row of CSV with two structures of the most atoms has a third of this.
LONGEST_LINE = 16 << 20
LONGEST_BLANK = 1 << 20


def bounded(name: str, stream: IO[bytes], has_lines: bool, most_bytes: float) -> IO[bytes]:
    """`stream`, with limits on its size, its runs of blank space and, if it has them, its lines."""
    longest_line = LONGEST_LINE if has_lines else math.inf
    return io.BufferedReader(_Bounded(name, stream, longest_line, most_bytes))


class _Bounded(io.RawIOBase):
    def __init__(self, name: str, stream: IO[bytes], longest_line: float, most: float) -> None:
        self._name, self._stream, self._longest_line, self._most = name, stream, longest_line, most
        self._size = self._line = self._blank = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), LONGEST_BLANK))
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        self._size += len(chunk)
        self._line = len(chunk) - end if end >= 0 else self._line + len(chunk)
        self._blank = self._blank + len(chunk) if chunk.isspace() else 0
        if self._line > self._longest_line:
            raise CleavageError(f"{self._name} has a line of over {LONGEST_LINE >> 20} MiB.")
        if self._blank > LONGEST_BLANK:
            raise CleavageError(f"{self._name} has over {LONGEST_BLANK >> 20} MiB of blank space.")
        if self._size > self._most:
            raise CleavageError(f"{self._name} unpacks to over {self._most / 1024**3:g} GiB.")
        buffer[: len(chunk)] = chunk
        return len(chunk)
