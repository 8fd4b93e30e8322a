"""Whether a module is there, without the seconds that importing a framework takes.

Any interpreter can run this file as a script: it prints those of its arguments that it has.
"""

import importlib.util
import sys
from pathlib import Path


def is_installed(module: str) -> bool:
    top, *rest = module.split(".")
    found = importlib.util.find_spec(top)
    if found is None:
        return False
    return not rest or any(
        Path(at, *rest).is_dir() for at in found.submodule_search_locations or []
    )


if __name__ == "__main__":
    sys.path[0] = ""  # The checkout in which it is run, not this file's neighbours.
    print(*filter(is_installed, sys.argv[1:]))
