"""The error that users are shown without a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class CleavageError(Exception):
    """Something that the user can mend. The message says what and how."""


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
