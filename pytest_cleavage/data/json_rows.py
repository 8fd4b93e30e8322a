"""The rows of a JSON file, one at a time, so that a file of gigabytes needs little memory.

The streaming parsers on offer refuse NaN, which Python writes for a missing value.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from pytest_cleavage.core.errors import CleavageError

_CHUNK = 1 << 22
_LARGEST_VALUE = 1 << 25
_VISIBLE = re.compile(r"\S")


def json_rows(name: str, text: IO[str]) -> Iterator[Any]:
    """The items of the top-level list, or of the list under the top-level key `data`."""
    scanner = _Scanner(name, text)
    if scanner.take("[{") == "[":
        yield from scanner.items()
    else:
        more = scanner.peek() != "}" or not scanner.take("}")
        while more:
            key = scanner.value()
            scanner.take(":")
            if key == "data":
                scanner.take("[")
                yield from scanner.items()
            else:
                scanner.value()
            more = scanner.take(",}") == ","
    if scanner.peek():
        raise scanner.error("more text follows the end")


class _Scanner:
    def __init__(self, name: str, text: IO[str]) -> None:
        self._name, self._text = name, text
        self._buffer, self._at, self._lines_before = "", 0, 0
        self._decode = json.JSONDecoder().raw_decode

    def items(self) -> Iterator[Any]:
        more = self.peek() != "]" or not self.take("]")
        while more:
            yield self.value()
            more = self.take(",]") == ","

    def peek(self) -> str:
        while not (found := _VISIBLE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._refill():
                return ""
        self._at = found.start()
        return found.group()

    def take(self, allowed: str) -> str:
        mark = self.peek()
        if not mark or mark not in allowed:
            raise self.error(f"expected {' or '.join(allowed)}, not {mark or 'the end'}")
        self._at += 1
        return mark

    def value(self) -> Any:
        self.peek()
        if len(self._buffer) - self._at < 1000:  # A number cut short would still parse.
            self._refill()
        while True:
            try:
                value, self._at = self._decode(self._buffer, self._at)
                return value
            except RecursionError:
                raise self.error("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                offset = error.pos - self._at
                too_long = len(self._buffer) - self._at > _LARGEST_VALUE
                if too_long or not self._refill():
                    self._at += offset
                    hint = f", or a row has over {_LARGEST_VALUE >> 20} MiB" if too_long else ""
                    raise self.error(error.msg + hint) from None
            except ValueError:
                raise self.error("a number has thousands of digits") from None

    def error(self, cause: str) -> CleavageError:
        line = self._lines_before + self._buffer.count("\n", 0, self._at) + 1
        return CleavageError(f"{self._name}, line {line}: not a JSON list of rows ({cause}).")

    def _refill(self) -> bool:
        chunk = self._text.read(_CHUNK)
        self._lines_before += self._buffer.count("\n", 0, self._at)
        self._buffer, self._at = self._buffer[self._at :] + chunk, 0
        return bool(chunk)
