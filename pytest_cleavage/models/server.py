"""The model process: load one model, then answer requests until the parent goes away.

This file is run as a script by any interpreter that has numpy, ase and the model's package.
"""

from __future__ import annotations

import gc
import importlib.util
import os
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any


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
    try:
        from pytest_cleavage.models.loading import load

        gc.disable()  # Importing a framework makes many objects and little garbage.
        adapter, info = load(*connection.recv())
        gc.freeze()
        gc.enable()
    except Exception as error:
        connection.send((_describe(error), None))
        return
    connection.send((None, info))
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        reply = _answer(adapter, *request)
        if reply[0] is not None:
            gc.collect()  # The traceback held the failed batch's tensors until now.
            adapter.free_memory()
        connection.send(reply)


def _answer(
    adapter: Any, fast: bool, structures: list[Any], info: dict[str, Any]
) -> tuple[str | None, Any]:
    try:
        batch = [structure.atoms() for structure in structures]
        for atoms in batch:
            atoms.info.update(info)
        start = time.perf_counter() - adapter.warmup_seconds
        energies = [
            float(e) for e in (adapter.forward(batch) if fast else map(adapter.plain, batch))
        ]
        if len(energies) != len(batch):
            raise ValueError(f"{len(energies)} energies for {len(batch)} structures")
        return None, (energies, time.perf_counter() - adapter.warmup_seconds - start)
    except Exception as error:
        return _describe(error), None


def _describe(error: Exception) -> str:
    if type(error).__name__ == "CleavageError":
        return str(error)
    traceback.print_exc()
    return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    main()
