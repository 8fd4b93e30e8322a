"""How often the timing gate fails an unchanged CHGNet, and how often one that is 50% slower.

    python benchmarks/timing_gate.py [--unchanged=30] [--slower=5]

Each trial is a whole pytest run at `mean:20%`. Two references are saved first: one serially with no
load of ours, and one under `-n auto` beside a load. The trials take them in turn.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

# The real calculator. SLOWER makes each call take half as long again as it took.
MODEL = """
import os, time
from chgnet.model import CHGNetCalculator
from pytest_cleavage.models.families.chgnet import CHGNetAdapter

class Slower(CHGNetAdapter):
    def forward_batch(self, batch):
        start = time.process_time()
        energies = list(super().forward_batch(batch))
        extra = (time.process_time() - start) / 2
        if os.environ["SLOWER"] == "sleeps":
            time.sleep(extra)
        elif os.environ["SLOWER"] == "computes":
            until = time.process_time() + extra
            while time.process_time() < until:
                pass
        return energies

def make():
    with open("loads", "a") as loads:
        print(os.getppid(), file=loads)
    return Slower(CHGNetCalculator(use_device="cpu"))
"""
# It competes for a core, the caches and the memory bus, and ends when its parent does.
LOAD = """
import os, numpy as np
parent, stream, matrix = os.getppid(), np.ones(1 << 23), np.ones((300, 300))
while os.getppid() == parent:
    stream += 1
    matrix @ matrix
"""


@contextmanager
def competing(processes):
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", LOAD]
    started = [subprocess.Popen(command, env=environment) for _ in range(processes)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def run(folder, arguments, distributed, load, slower=""):
    """Whether it passed, the mean in seconds, and how many measurements that took."""
    for name in ("loads", "timing.json"):
        (folder / name).unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "--cleavage-model=model:make", *arguments]
    command += ["--cleavage-data=core", "--cleavage-device=cpu", "--benchmark-json=timing.json"]
    command += ["-n", "auto" if distributed else "0"]
    with competing(load):
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"SLOWER": slower},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        text = process.communicate()[0]
    if process.returncode and "slower than" not in text:
        sys.exit(text)
    (entry,) = json.loads((folder / "timing.json").read_text())["benchmarks"]
    loads = (folder / "loads").read_text().split().count(str(process.pid))
    return not process.returncode, entry["stats"]["mean"], loads - (not distributed)


def main(folder, counts, load):
    (folder / "model.py").write_text(MODEL)
    saved = [
        run(folder, ["--cleavage-update", "--benchmark-autosave"], busy, load if busy else 0)[1]
        for busy in (False, True)
    ]
    print("references:", ", ".join(f"{1000 * mean:.2f} ms" for mean in saved), flush=True)
    for slower, count in counts.items():
        failed, again, ratios = 0, 0, []
        for trial in range(count):
            reference, distributed, loaded = trial % 2, trial % 3 == 0, trial % 4 < 2
            compare = [f"--benchmark-compare=000{reference + 1}"]
            compare += ["--benchmark-compare-fail=mean:20%"]
            passed, mean, attempts = run(folder, compare, distributed, loaded * load, slower)
            failed, again = failed + (not passed), again + (attempts > 1)
            ratios.append(mean / saved[reference])
            print(
                f"  {slower or 'unchanged'}, reference {reference + 1}, -n auto: {distributed}, "
                f"our load: {loaded}, load average {os.getloadavg()[0]:.1f}: "
                f"{ratios[-1]:.2f}× after {attempts}, {'passed' if passed else 'failed'}",
                flush=True,
            )
        if count:
            print(
                f"{slower or 'unchanged'}: {failed} of {count} failed, {again} measured again, "
                f"{min(ratios):.2f} to {max(ratios):.2f}× the reference",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unchanged", type=int, default=30, help="trials of the unchanged model")
    parser.add_argument("--slower", type=int, default=5, help="trials of each slower model")
    parser.add_argument("--load", type=int, default=os.cpu_count(), help="competing processes")
    given = parser.parse_args()
    trials = {"": given.unchanged, "computes": given.slower, "sleeps": given.slower}
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), trials, given.load)
