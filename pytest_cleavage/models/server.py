"""The model process: load one model, then answer requests until the parent goes away.

This file is run as a script by any interpreter that has numpy, ase and the model's package.
Each reply is an answer, or the exception that the parent is to raise.
"""

from __future__ import annotations

import gc
import importlib.util
import os
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path


def main() -> None:
    descriptor, *search_path = sys.argv[1:]
    del sys.argv[1:]
    here = Path(__file__).resolve().parent
    sys.path[:] = [*search_path, *(entry for entry in sys.path if entry != str(here))]
    _import_package(here.parent)
    os.set_inheritable(int(descriptor), False)
    _serve(Connection(int(descriptor)))


def _import_package(folder: Path) -> None:
    """Import this package by path, without the site-packages that it lies in."""
    spec = importlib.util.spec_from_file_location("pytest_cleavage", folder / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def _serve(connection: Connection) -> None:
    from pytest_cleavage.core.errors import CleavageError
    from pytest_cleavage.models.errors import ModelError, classify

    try:
        from pytest_cleavage.models.loading import load

        gc.disable()  # Importing a framework makes many objects and little garbage.
        backend = load(*connection.recv())
        gc.freeze()
        gc.enable()
    except CleavageError as error:
        connection.send(error)
        return
    except Exception as error:
        traceback.print_exc()
        connection.send(classify(error))
        return
    connection.send(backend.info)
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        try:
            connection.send(backend.run(*request))
        except ModelError as error:
            connection.send(error)


if __name__ == "__main__":
    main()
