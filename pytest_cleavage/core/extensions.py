"""What other installed packages add by entry point."""

import importlib.metadata
from collections.abc import Collection
from typing import TypeVar

from pytest_cleavage.core.errors import CleavageError

T = TypeVar("T")


def load_entry_points(group: str, kind: type[T], taken: Collection[str]) -> dict[str, T]:
    loaded: dict[str, T] = {}
    for entry in sorted(importlib.metadata.entry_points(group=group), key=lambda e: e.name):
        where = f"The entry point {entry.name} = {entry.value} in {group}"
        if entry.name in taken or entry.name in loaded:
            raise CleavageError(f"{where} has a name that is taken.")
        try:
            loaded[entry.name] = entry.load()
        except Exception as error:
            raise CleavageError(f"{where} cannot be loaded: {error!r}.") from error
        if not isinstance(loaded[entry.name], kind):
            raise CleavageError(f"{where} is not a {kind.__name__} object.")
    return loaded
