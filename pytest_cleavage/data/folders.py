"""The files under a folder, through its links."""

from collections.abc import Iterator
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError


def is_hidden(name: str) -> bool:
    return name.startswith(".") and name != ".." or name == "__MACOSX"


def walk(root: Path) -> Iterator[Path]:
    """Every file that is not hidden. A folder is read once, however many links lead to it."""
    # A link to a folder above the root closes a loop, and would bring in the root's neighbours.
    seen = set(root.resolve().parents)
    waiting = [root]
    while waiting:
        folder = waiting.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        for path in sorted(folder.iterdir()):
            if is_hidden(path.name):
                continue
            if path.is_file():
                yield path
            elif path.is_dir():
                # Links wait their turn, so that a folder goes by its own name where it has one.
                waiting.insert(0 if path.is_symlink() else len(waiting), path)
            elif path.is_symlink() and not path.exists():
                raise CleavageError(
                    f"{path} is a link to {path.readlink()}, which is not there. "
                    "Mend the link or remove it."
                )
