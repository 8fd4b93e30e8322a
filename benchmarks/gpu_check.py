"""Prove the gate on one GPU, with no network, for whichever of three models are installed.

    python benchmarks/gpu_check.py [--python PYTHON ...] [--small]

Each model runs in the first interpreter that has it: this one, or one of --python. MACE has
MACE-OMAT's architecture and random weights. --small makes the same checks in a minute on a CPU.
The exit status is 1 if a check fails. A speed is reported beside its goal, and fails nothing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import compounds
import scale

from pytest_cleavage.models.catalogue import installed, registry
from pytest_cleavage.run import devices

HERE = Path(__file__).resolve().parent
#: Each model, and the slabs of its timed run.
MODELS = {"mace-omat": 36_718, "chgnet": 8_000, "7net-0": 8_000}
#: The slabs that the plain loop and TorchSim are timed on.
LOOP_SLABS, TORCHSIM_SLABS, SMALL_SLABS = 250, 2_000, 14
#: In meV/Å², between two ways of computing on one device.
SAME = 0.02


class Check:
    def __init__(self, name, python, folder, options):
        self.name, self.python, self.folder, self.small = name, python, folder, options.small
        self.slabs = options.slabs or (SMALL_SLABS if options.small else MODELS[name])
        self.workers = 2 if options.small else options.workers
        self.device = "cpu" if options.small else "cuda"
        self.spec = registry.known_models(HERE)[name]
        self.weights, self.failed = self.spec.checkpoint, False
        self.model = [f"--cleavage-model={name}"]
        self.core = ["--cleavage-data=core", *(["--cleavage-sample=3"] if self.small else [])]
        if self.spec.family == "mace":
            self.weights = str(folder / "random.model")
            self.call(
                python, HERE / "random_mace.py", "small" if self.small else "omat", self.weights
            )
            self.model.append(f"--cleavage-checkpoint={self.weights}")
            self.core = ["--cleavage-data=core", "--cleavage-sample=3"]
            self.gate(*self.model, *self.core, "--cleavage-update", "--cleavage-device=cpu")

    def call(self, *command, **variables):
        environment = os.environ | {"PYTEST_CLEAVAGE_CACHE": str(self.folder / "cache")} | variables
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        self.seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError((done.stdout + done.stderr)[-3000:])

    def gate(self, *arguments, **variables):
        own = f"--cleavage-python={self.python}", f"--cleavage-device={self.device}"
        command = sys.executable, "-m", "pytest", "-q", "--cleavage-json=gate.json"
        self.call(*command, *own, *arguments, **variables)
        (run,) = json.loads((self.folder / "gate.json").read_text())["runs"]
        if run["lost_shortcuts"]:
            self.say("shortcuts", run["why_plain"], run["lost_shortcuts"] == ["kernels"])
        return run

    def say(self, what, found, holds=None):
        self.failed |= holds is False
        word = {True: "ok", False: "FAILED", None: ""}[holds]
        print(f"| {self.name} | {what} | {found} | {word} |", flush=True)

    def compare(self, what, ours, theirs, bound=SAME):
        apart = max(abs(ours[row] - theirs[row]) for row in ours.keys() & theirs.keys())
        self.say(what, f"{apart:.4f} meV/Å² apart", apart <= bound)

    def agreement(self):
        """The gate itself holds energies, forces and stress to the baseline."""
        first = self.gate(*self.model, *self.core)
        self.say("device", f"{first['devices'][0]}; {', '.join(first['shortcuts'])}")
        self.first = first["predictions"]
        self.compare(
            "against the CPU baseline", self.first, first["baseline_predictions"], 10 * SAME
        )

    def repeatability(self):
        self.compare("a second run", self.gate(*self.model, *self.core)["predictions"], self.first)

    def recovery(self):
        adapter = registry.families()[self.spec.family].adapter
        (self.folder / "pyproject.toml").write_text(
            f'[tool.cleavage.models.short]\nfactory = "{HERE}/short_of_memory.py:make"\n'
            f'options = {{ adapter = "{adapter}", weights = "{self.weights}" }}\n'
        )
        (log := self.folder / "shortages").write_text("0")
        # So that a tensor's memory is asked of the system, and not found in the heap.
        heap = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_TRIM_THRESHOLD_": "65536"}
        run = self.gate("--cleavage-model=short", "--cleavage-rank", *self.core, **heap)
        self.say("out of memory", f"{log.read_text()} times", log.read_text() != "0")
        self.compare("after running out", run["predictions"], self.first)

    def speed(self):
        slabs = self.slabs
        if not (data := self.folder / f"paper-like-{slabs}.json").exists():
            scale.write(data, slabs)
        arguments = *self.model, f"--cleavage-data={data}", "--cleavage-rank"
        self.call(sys.executable, "-m", "pytest", *arguments, "--collect-only")
        self.say("the first reading of the set", f"{self.seconds:.0f} s")
        ours = self.gate(*arguments, f"-n{self.workers}")["predictions"]
        whole = self.seconds
        self.say(
            f"-n {self.workers} on one device, {slabs:,} slabs",
            f"{whole:.0f} s (goal: 60 s for 36,718)",
        )
        rivals = {"the plain loop": (20, LOOP_SLABS, "plain_loop.py", self.spec.family)}
        if self.spec.family == "mace" and has(self.python, "torch_sim"):
            rivals["TorchSim"] = (2, TORCHSIM_SLABS, "torchsim_static.py")
        for rival, (goal, count, script, *first) in rivals.items():
            compounds.write(self.folder / "few.extxyz", slabs=min(count, slabs))
            files = self.weights, "few.extxyz", "rival.json"
            self.call(self.python, HERE / script, *first, *files, self.device)
            theirs = json.loads((self.folder / "rival.json").read_text())
            self.compare(f"-n against {rival}", ours, theirs["predictions"])
            ratio = theirs["seconds"] / len(theirs["predictions"]) / (whole / slabs)
            self.say(f"speed against {rival}", f"{ratio:.1f}×, with our start-up (goal: {goal}×)")

    def run(self):
        for step in (self.agreement, self.repeatability, self.recovery, self.speed):
            try:
                step()
            except RuntimeError as error:
                self.say(step.__name__, "see below", False)
                print(error, flush=True)
                if step == self.agreement:
                    break
        return not self.failed


def has(python, module):
    return bool(subprocess.check_output([python, installed.__file__, module]).strip())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--python", action="append", default=[], type=os.path.abspath)
    parser.add_argument("--slabs", type=int, help="in the timed run of each model")
    parser.add_argument("--workers", type=int, default=4, help="in the timed run")
    parser.add_argument("--small", action="store_true", help="a few slabs, on the CPU")
    options = parser.parse_args()
    if not options.small:
        if not (gpus := devices.visible_gpus()):
            sys.exit("There is no GPU here. To try the check on a CPU, add --small.")
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[0].visible
    start, outcomes = time.perf_counter(), []
    print("| Model | Check | Found | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            module = registry.families()[registry.known_models(HERE)[name].family].module
            python = next((p for p in [sys.executable, *options.python] if has(p, module)), None)
            if python:
                outcomes.append(Check(name, python, Path(folder), options).run())
            else:
                print(f"| {name} | | {module} is not installed | |")
    print(
        f"{sum(outcomes)} of {len(outcomes)} models passed in {time.perf_counter() - start:.0f} s"
    )
    sys.exit(not (outcomes and all(outcomes)))


if __name__ == "__main__":
    main()
