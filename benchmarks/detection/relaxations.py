"""Whether the relaxed suite's verdict repeats, and what it makes of changed forces and weights.

    python benchmarks/detection/relaxations.py FOLDER [MODEL ...]

Results are kept in FOLDER, so a second run only judges them again.
"""

import argparse
import functools
import operator
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import subjects
from run import NAMES, OLDER, kept, outcome

from pytest_cleavage import Result, compare, evaluate
from pytest_cleavage.core.files import SHIPPED
from pytest_cleavage.data.inputs import EMBEDDED
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.results.baseline import Baseline

WAYS = {
    "two workers": (["-n2"], {}),
    "two threads": ([], {"OMP_NUM_THREADS": "2"}),
    "other batches": (["--cleavage-sample=7"], {}),
    "an older processor's kernels": ([], OLDER),
    "the plain path": (["--cleavage-plain"], {}),
}
KERNELS = {
    "own kernels": {},
    "AVX2": {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_CBWR": "AVX2"},
}
#: Each gives the forces that are reported in place of the right ones, in eV/Å.
FORCES = {
    "forces × 0.5": lambda forces, random: 0.5 * forces,
    "forces × 0.9": lambda forces, random: 0.9 * forces,
    "forces × 1.1": lambda forces, random: 1.1 * forces,
    "noise of 0.02 eV/Å": lambda forces, random: forces + random.normal(0, 0.02, forces.shape),
}


def gate(folder, name, way, arguments, environment):
    if not (path := folder / f"relaxed {name} {way}.json").exists():
        command = [sys.executable, "-m", "pytest", f"--cleavage-model={name}", *arguments]
        command += ["--cleavage-suite=relaxed", "--cleavage-only", f"--cleavage-json={path}"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
        subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    return Result.load(path)


def same_weights(folder, name):
    """Real pytest runs, against the shipped baseline, which had one thread and no workers."""
    old = Baseline.read(SHIPPED / f"relaxed/facets/{name}.json").predictions
    for way, how in WAYS.items():
        result = gate(folder, name, way, *how)
        verdict = compare(result, name)
        apart = max(abs(value - old[row]) for row, value in result.predictions.items())
        changes = [f"{m} {verdict.changes[m]:+.4f}" for m in ("gain_mae", "distance", "wulff")]
        print(f"{name}, {way}: {outcome(verdict)}; {apart:.4f} meV/Å²", *changes, sep="; ")


def long_relaxations(folder, name):
    """`wide` has slabs that reconstruct. Its references are no relaxed ones, and are not used."""
    text = EMBEDDED["wide"].read_text().replace("ref_cleavage_energy", "ref_surface_energy")
    (folder / "rough.extxyz").write_text(text)
    arguments = ["--cleavage-data=rough.extxyz", "--cleavage-rank"]
    first, second = (gate(folder, name, way, arguments, KERNELS[way]) for way in KERNELS)
    print(f"{name} on wide, with other kernels: {outcome(compare(second, first))}")
    for kind, holds in (("up to", operator.le), ("over", operator.gt)):
        rows = [row["id"] for row in first.rows if holds(row["steps"], 20)]
        apart = max(abs(first.predictions[row] - second.predictions[row]) for row in rows)
        print(f"  {len(rows)} slabs of {kind} 20 steps: {apart:.4f} meV/Å²")


def with_forces(subject, fault):
    calculator, random = subject.calculator, np.random.default_rng(0)
    calculate = calculator.calculate

    def faulty(*arguments, **options):
        calculate(*arguments, **options)
        calculator.results["forces"] = fault(calculator.results["forces"], random)

    calculator.calculate = faulty
    return evaluate(calculator, suite="relaxed", sample=3)


def changes(folder, name):
    checkpoint = registry.known_models(folder)[name].checkpoint
    for seed in (11, 12, 13):

        def run(seed=seed):
            subject = subjects.add_noise(subjects.load(checkpoint), 0.01, seed)
            return evaluate(subject.calculator, suite="relaxed")

        verdict = compare(kept(folder, f"relaxed {name} noise {seed}", run), name)
        mape = f"MAPE {verdict.changes['mape']:+.2f}"
        print(f"{name}, 1% of noise in the weights: {mape}, {outcome(verdict)}", flush=True)
    for label, fault in {"sound forces": lambda forces, random: forces, **FORCES}.items():
        run = functools.partial(with_forces, subjects.improved(checkpoint), fault)
        verdict = compare(kept(folder, f"relaxed {name} {label}", run), name)
        print(f"{name}, better weights and {label}: {outcome(verdict)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("models", nargs="*", default=list(NAMES.values()))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.models:
        same_weights(options.folder, name)
        long_relaxations(options.folder, name)
        changes(options.folder, name)
