"""The model process: load a model, then answer requests until the parent goes away.

This file is run as a script by any interpreter that has numpy, ase and the model's package.
Each reply is an answer, or the exception that the parent is to raise.
"""

from __future__ import annotations

import gc
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any


def main() -> None:
    descriptor, *search_path = sys.argv[1:]
    del sys.argv[1:]
    here = Path(__file__).resolve().parent
    sys.path[:] = [*search_path, *(entry for entry in sys.path if entry != str(here))]
    _import_package(here.parents[1])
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
    from pytest_cleavage.models.errors import ModelError, classify, print_traceback
    from pytest_cleavage.models.process.messages import Call, Import, Load, Working

    backend: Any = None

    def pass_on(line: str) -> None:
        if backend is None and "download" in line.lower() and "\n" not in line:
            connection.send(Working(line))

    sys.stdout, sys.stderr = _Overheard(sys.stdout, pass_on), _Overheard(sys.stderr, pass_on)
    gc.disable()  # Importing a framework makes many objects and little garbage.
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        reply: object = None
        try:
            if isinstance(request, Import):
                _loading().import_family(*request)
            elif isinstance(request, Load):
                if backend:
                    backend.close()
                    backend = None
                    gc.collect()
                if not request.spec.factory and not gc.isenabled():
                    gc.freeze()  # The next checkpoint may replace this one, which must be freed.
                backend = _loading().load(*request)
                backend.on_progress = lambda: connection.send(Working())
                if request.spec.factory:
                    gc.freeze()
                gc.enable()
                reply = backend.info
            elif isinstance(request, Call):
                reply = backend.call(request.function, *request.arguments)
            else:
                reply = backend.run(*request)
        except (CleavageError, ModelError) as error:
            reply = error
        except Exception as error:
            print_traceback()
            reply = classify(error)
        connection.send(reply)


class _Overheard:
    """A stream whose text also goes to a listener. Under pytest, nobody sees the stream itself."""

    def __init__(self, stream: Any, listener: Callable[[str], None]) -> None:
        self._stream, self._listener = stream, listener

    def write(self, text: str) -> int:
        if "\r" not in text and threading.current_thread() is threading.main_thread():
            self._listener(text.strip())
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _loading() -> Any:
    """Imported here, so that a missing ASE is reported as the answer to a request."""
    return importlib.import_module("pytest_cleavage.models.loading")


if __name__ == "__main__":
    main()
