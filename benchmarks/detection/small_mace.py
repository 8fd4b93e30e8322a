"""Train small MACE models with the makers' trainer: five seeds, and one on bulks alone.

    python benchmarks/detection/small_mace.py held-out|tuning FOLDER MACE_PYTHON

The training set is model-labelled, by SevenNet-0. It holds strained and rattled relatives of the
crystals and slabs of `wide`, and none of those structures themselves.
"""

import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np

import pytest_cleavage

WIDE = Path(pytest_cleavage.__file__).with_name("data") / "wide.extxyz"
ELEMENTS = {
    "held-out": {"Al", "Au", "Ca", "Cu", "Li", "N", "Ni", "Pt", "Si", "Ti"},
    "tuning": {"Ba", "Ca", "Cl", "Mg", "Na", "O", "S"},
}
SEEDS = range(1, 6)
RECIPE = """
--model=ScaleShiftMACE --hidden_irreps=16x0e --r_max=5.0 --max_ell=2 --correlation=2
--radial_MLP=[32,32] --E0s=average --energy_key=REF_energy --forces_key=REF_forces
--energy_weight=1000 --forces_weight=10 --batch_size=8 --max_num_epochs=100 --eval_interval=11
--valid_fraction=0.05 --lr=0.02 --ema --default_dtype=float32 --device=cpu --plot=False
"""


def relatives(atoms, count, random):
    for _ in range(count):
        made = ase.Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=True)
        strain = random.normal(0, 0.015, (3, 3)) + random.normal(0, 0.02) * np.eye(3)
        made.set_cell(made.cell @ (np.eye(3) + strain), scale_atoms=True)
        made.positions += random.normal(0, 0.06, made.positions.shape)
        yield made


def write_training_sets(elements, folder):
    from sevenn.calculator import SevenNetCalculator

    teacher, random = SevenNetCalculator("7net-0", device="cpu"), np.random.default_rng(0)
    frames = ase.io.read(WIDE, ":")
    slabs, bulks = [], []
    for slab, bulk in zip(frames[::2], frames[1::2], strict=True):
        if set(slab.symbols) <= elements:
            slabs += relatives(slab, 2 if len(slab) <= 14 else 0, random)
            bulks += relatives(bulk.repeat((2, 1, 1)) if len(bulk) < 3 else bulk, 3, random)
    for atoms in slabs + bulks:
        atoms.info["REF_energy"] = teacher.get_potential_energy(atoms)
        atoms.arrays["REF_forces"] = teacher.get_forces(atoms)
    ase.io.write(folder / "all.xyz", slabs + bulks)
    ase.io.write(folder / "bulks.xyz", bulks)


def train(which, folder, python):
    """The paths of the seeds' models, and of the one that saw no slab. Finished ones are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "bulks.xyz").exists():
        write_training_sets(ELEMENTS[which], folder)
    jobs = {f"seed-{seed}": ("all.xyz", seed) for seed in SEEDS} | {"bulks": ("bulks.xyz", 1)}
    for name, (data, seed) in jobs.items():
        if not (folder / f"{name}.model").exists():
            options = [f"--name={name}", f"--train_file={data}", f"--seed={seed}", *RECIPE.split()]
            command = [python, "-m", "mace.cli.run_train", *options]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
    *seeds, bulks = (folder / f"{name}.model" for name in jobs)
    return seeds, bulks


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]).absolute())
