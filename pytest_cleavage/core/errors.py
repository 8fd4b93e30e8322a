"""The error that users are shown without a traceback."""

import difflib
import re
from collections.abc import Iterable, Sequence

#: Control characters but the tab and the line end, overrides of direction, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class CleavageError(Exception):
    """Something that the user can mend. The message says what and how."""

    def __str__(self) -> str:
        return printable(super().__str__())


def printable(text: str) -> str:
    """With the characters that a terminal or a file would not take as text spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def nearest(word: str, known: Iterable[str]) -> str:
    """Suggest what a mistyped word may have meant."""
    names = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), names, n=3, cutoff=0.5)
    if close:
        return f"Did you mean {', '.join(names[name] for name in close)}?"
    return f"Choose from {some(list(names.values()), 40)}."


def some(items: Sequence[str], most: int = 5) -> str:
    """The first few items, and how many are left out."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
