"""The recipe on real GPAW. This runs DFT, so only when GPAW_PYTHON names GPAW's Python."""

import os

import ase.io
import pytest
from samples import CORE

from pytest_cleavage.cli import main

pytestmark = pytest.mark.skipif("GPAW_PYTHON" not in os.environ, reason="GPAW_PYTHON is not set")


def build(path, *arguments, calculator="gpaw"):
    options = [f"--calculator={calculator}", f"--output={path}"]
    options += [f"--python={os.environ['GPAW_PYTHON']}"]
    assert main(["build", *arguments, *options]) == 0


def references(path):
    """In meV/Å²."""
    infos = [slab.info for slab in ase.io.read(path, "::2")]
    return {
        f"{info['mpid']} {info['miller']} {info['term']}": 1000 * info["ref_cleavage_energy"]
        for info in infos
        if info["mpid"] in ("Al", "AlNi")
    }


def test_gpaw_gives_cores_values_for_al_and_alni(tmp_path):
    path = tmp_path / "again.extxyz"
    build(path, "core", "--only=Al,AlNi")
    ours, stored = references(path), references(CORE)
    for name, value in stored.items():
        print(f"{name:16} stored {value:8.3f}   rebuilt {ours[name]:8.3f} meV/Å²")
    assert len(stored) == 6
    for name, value in stored.items():
        # Al's stored values are on finer meshes than the default.
        share = 0.02 if name.startswith("Al ") else 0
        assert ours[name] == pytest.approx(value, abs=1, rel=share), name


def test_an_insulator_with_a_flat_valence_band_reaches_its_ground_state(tmp_path):
    build(tmp_path / "set.extxyz", "wide", "--only=RbF", "--k-length=17")
    slab = ase.io.read(tmp_path / "set.extxyz", 0)
    forces = slab.arrays["ref_forces"][:, 2]
    print(slab.info["dft_energy"], slab.info["ref_cleavage_energy"], forces)
    # With the Fermi level in the valence band it is -29.99 eV, and the two faces differ.
    assert slab.info["dft_energy"] == pytest.approx(-30.19, abs=0.01)
    assert sorted(forces) == pytest.approx(sorted(-forces), abs=0.005)


FACTORIES = """
from gpaw import GPAW, PW
from pytest_cleavage.build.gpaw_recipe import Recipe

def recipe():
    return Recipe(mode=PW(250))

def own():
    return GPAW(**Recipe(mode=PW(250)).parameters)

def uncorrected(polar):
    return recipe()
"""


def test_a_corrected_polar_slab_does_not_feel_its_images(tmp_path):
    (tmp_path / "dft.py").write_text(FACTORIES)

    def energy(factory, vacuum):
        path = tmp_path / f"{factory}-{vacuum}.extxyz"
        arguments = ["wide", "--only=LiH", "--polar", "--thickness=1", "--k-length=8"]
        build(path, *arguments, f"--vacuum={vacuum}", calculator=f"{tmp_path}/dft.py:{factory}")
        return ase.io.read(path, -2).info["dft_energy"]

    near, far = energy("recipe", 10), energy("own", 16)
    uncorrected = energy("uncorrected", 10)
    print(f"LiH (111): {near:.4f} and {far:.4f} eV; with no correction {uncorrected:.4f}")
    assert abs(near - far) < abs(near - uncorrected) / 5
