"""Change another package's object for a while."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def patched(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Raises AttributeError if there is nothing to replace, as after a new release."""
    old, was_own = getattr(owner, name), name in vars(owner)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if was_own or not hasattr(type(owner), name):
            setattr(owner, name, old)
        else:
            delattr(owner, name)
