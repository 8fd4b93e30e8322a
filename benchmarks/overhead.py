"""What the gate costs besides the model: with CHGNet, whose forward pass is the cheapest.

python benchmarks/overhead.py [SLABS]
"""

import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import scale
from speed import timed

from pytest_cleavage import evaluate

# The real calculator, with a clock on its loading and on each forward pass.
CLOCKED = """
import time

def make():
    start = time.perf_counter()
    from chgnet.model import CHGNetCalculator

    calculator = CHGNetCalculator(use_device="cpu")
    log = open("clock", "a", buffering=1)
    print("load", time.perf_counter() - start, file=log)
    for register, sign in (("register_forward_pre_hook", -1), ("register_forward_hook", 1)):
        getattr(calculator.model, register)(
            lambda *_, sign=sign: print("forward", sign * time.perf_counter(), file=log)
        )
    return calculator
"""
# A worker's first call probes and audits the model, even with no structures.
AUDITED = """
import time, pytest

@pytest.fixture(autouse=True)
def _audited(cleavage_model, cleavage_shard):
    start = time.perf_counter()
    cleavage_model.energies([])
    with open("clock", "a") as log:
        print("audit", time.perf_counter() - start, file=log)
"""
PYTEST = [sys.executable, "-m", "pytest"]


def gate(folder, *arguments):
    """Seconds in all, and in each part of the run, on one thread a worker."""
    (folder / "clock").write_text("")
    model = "--cleavage-model=clocked:make", "--cleavage-device=cpu", "--cleavage-update"
    wall = timed([*PYTEST, *model, *arguments], folder, threads=1)
    spent = {"load": 0.0, "forward": 0.0, "audit": 0.0}
    for kind, seconds in map(str.split, (folder / "clock").read_text().splitlines()):
        spent[kind] += float(seconds)
    return wall, spent["load"], spent["forward"], spent["audit"]


def second_call():
    """Seconds that `evaluate` takes once the data is converted, with a model that costs nothing."""
    free = {}
    exec(scale.FREE_MODEL, free)
    calculator = free["Free"]()
    evaluate(calculator)
    return statistics.median(timeit.repeat(lambda: evaluate(calculator), number=1, repeat=9))


def main(folder, slabs):
    (folder / "clocked.py").write_text(CLOCKED)
    nothing = folder / "test_nothing.py"
    nothing.write_text("def test_nothing():\n    pass\n")
    pairs = [
        [timed([*PYTEST, *off], folder, 1) for off in ([], ["-p", "no:cleavage"])]
        for _ in range(30)
    ]
    unused = statistics.median(on - off for on, off in pairs)
    print(f"A run that does not use the plugin: {1000 * unused:+.0f} ms")

    print(f"A second call of evaluate, on wide: {second_call():.3f} s")

    nothing.unlink()
    (folder / "conftest.py").write_text(AUDITED)
    gate(folder)
    wall, load, forward, _ = gate(folder)
    print(f"On wide: {wall:.1f} s, of which {wall - load - forward:.2f} s is not load or forward")

    scale.write(folder / "large.json", slabs)
    large = "--cleavage-data=large.json"
    gate(folder, large, "--collect-only")
    wall, load, forward, audit = gate(folder, large)
    outside = f"{1 - forward / wall:.1%} outside the forward pass, {load / wall:.1%} in loading"
    print(f"{slabs:,} slabs: {wall:.0f} s, {outside}")
    print(f"The probes and the audit: {audit:.1f} s, or {audit / wall:.1%}")
    print(f"-n 2 against -n 0: {wall / gate(folder, large, '-n2')[0]:.2f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 36_718)
