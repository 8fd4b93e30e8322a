"""`pytest-cleavage`: what is not a test run."""

import argparse
import io
import sys
from collections.abc import Sequence

from pytest_cleavage.build import command as build
from pytest_cleavage.commands import accept, comment, fetch, merge, models, report, worst
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.own_data import importing, init_command, labelling
from pytest_cleavage.training import audit_command, shift_command


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="pytest-cleavage",
        description="Tools around the gate. To run it: pytest --cleavage-model=NAME",
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in (
        accept,
        build,
        comment,
        fetch,
        importing,
        init_command,
        labelling,
        merge,
        models,
        report,
        worst,
        audit_command,
        shift_command,
    ):
        command.register(subparsers)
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
