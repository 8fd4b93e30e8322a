"""`pytest-cleavage`: what is not a test run."""

import argparse
import importlib
import io
import pkgutil
import sys
from collections.abc import Sequence

from pytest_cleavage import commands
from pytest_cleavage.errors import CleavageError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="pytest-cleavage",
        description="Tools around the gate. To run it: pytest --cleavage-model=NAME",
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(subparsers)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has Å.
    try:
        return options.run(options) or 0
    except BrokenPipeError:  # As under `| head`.
        sys.stdout = None
        return 141
    except (CleavageError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
