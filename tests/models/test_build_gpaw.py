"""The recipe gives `core`'s values. This runs DFT, so only when GPAW_PYTHON names GPAW's Python."""

import os

import ase.io
import pytest
from samples import CORE

from pytest_cleavage.cli import main


def references(path):
    """In meV/Å²."""
    infos = [slab.info for slab in ase.io.read(path, "::2")]
    return {
        f"{info['mpid']} {info['miller']} {info['term']}": 1000 * info["ref_cleavage_energy"]
        for info in infos
        if info["mpid"] in ("Al", "AlNi")
    }


@pytest.mark.skipif("GPAW_PYTHON" not in os.environ, reason="GPAW_PYTHON is not set")
def test_gpaw_gives_cores_values_for_al_and_alni(tmp_path):
    path = tmp_path / "again.extxyz"
    options = ["--calculator=gpaw", f"--python={os.environ['GPAW_PYTHON']}", f"--output={path}"]
    assert main(["build", "core", "--only=Al,AlNi", *options]) == 0
    ours, stored = references(path), references(CORE)
    for name, value in stored.items():
        print(f"{name:16} stored {value:8.3f}   rebuilt {ours[name]:8.3f} meV/Å²")
    assert len(stored) == 6
    assert ours == pytest.approx(stored, abs=1)
