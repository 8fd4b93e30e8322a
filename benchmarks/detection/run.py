"""Which broken models the default gate catches, and which sound ones it fails.

    python benchmarks/detection/run.py FOLDER [SECTION ...] --python=.venv-models/bin/python

Results are kept in FOLDER, so a second run only judges them again. MACE runs in --python.
"""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import warnings
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import drawn
import faults
import fine_tunes
import shipped_bugs
import small_mace
import subjects
from ase.data import chemical_symbols

from pytest_cleavage import Result, compare, evaluate
from pytest_cleavage.core.files import SHIPPED

NAMES = {"0.3.0": "chgnet", "7net-0": "7net-0"}
#: These make PyTorch, oneDNN and MKL take the code paths of an older processor.
OLDER = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_CBWR": "COMPATIBLE"}


def kept(folder, name, compute):
    path = folder / f"{name}.json"
    if not path.exists():
        compute().save(path)
    return Result.load(path)


def outcome(verdict):
    return ", ".join(dict.fromkeys(finding.what for finding in verdict.failures)) or "passes"


def wiped(folder, options):
    """Each element's embedding in turn set to zero, in a model that is otherwise better."""
    for checkpoint, name in NAMES.items():
        subject, memory = subjects.improved(checkpoint), {}

        def run(number, subject=subject, memory=memory):
            return evaluate(subjects.Remembering(subject, number, memory))

        better = compare(kept(folder, f"{name} better", functools.partial(run, 0)), name)
        print(f"{name}, better by {-better.changes['mape']:.1f} points: {outcome(better)}")
        missed, misblamed = [], []
        for number, row in subject.rows.items():
            symbol, whole = chemical_symbols[number], subject.embedding[row].clone()
            subject.embedding[row] = 0
            result = kept(folder, f"{name} without {symbol}", functools.partial(run, number))
            subject.embedding[row] = whole
            verdict = compare(result, name)
            missed += [symbol] if verdict.passed else []
            if symbol not in verdict.blame.elements[:1]:
                misblamed.append(f"{symbol} ({' '.join(verdict.blame.elements)})")
        print(f"{name}: {len(subject.rows) - len(missed)} of {len(subject.rows)} caught", *missed)
        print(f"  {len(subject.rows) - len(misblamed)} are the first element blamed", *misblamed)


def damaged(make, checkpoint, damage):
    subject = make(checkpoint)
    with ExitStack() as stack:
        damage(subject, lambda *what: stack.enter_context(mock.patch.object(*what)))
        return evaluate(subject.calculator)


def other_faults(folder, options):
    """Faults of code are planted twice: under the baseline's weights, and under better ones."""
    kinds = {
        "weights": (faults.WEIGHTS, subjects.load),
        "code": (faults.CODE, subjects.load),
        "code and new weights": (faults.CODE, subjects.improved),
    }
    _planted(folder, kinds)


def shipped(folder, options):
    """Other projects' bugs."""
    for name, bugs in (("seen", shipped_bugs.SEEN), ("held out", shipped_bugs.HELD_OUT)):
        kinds = {name: (bugs, subjects.load), f"{name}, new weights": (bugs, subjects.improved)}
        _planted(folder, kinds)


def _planted(folder, kinds):
    for kind, (table, make) in kinds.items():
        caught = 0
        for label, (checkpoint, damage) in table.items():
            compute = functools.partial(damaged, make, checkpoint, damage)
            verdict = compare(kept(folder, f"{kind}, {label}", compute), NAMES[checkpoint])
            caught += not verdict.passed
            print(f"  {label} ({NAMES[checkpoint]}): {outcome(verdict)}")
        print(f"{kind}: {caught} of {len(table)} caught")


def held_out(folder, options):
    """Faults drawn by lot, and noise, in models on which no bound was chosen."""
    models = {"tensornet-matpes-pbe": str(options.tensornet), "chgnet-0.2.0": "0.2.0"}
    for seed, (name, checkpoint) in enumerate(models.items()):

        def judged(label, damage, name=name, checkpoint=checkpoint):
            compute = functools.partial(damaged, subjects.load, checkpoint, damage)
            verdict = compare(kept(folder, f"{name} {label}", compute), name)
            print(f"  {name}, {label}: MAPE {verdict.changes['mape']:+.2f}, {outcome(verdict)}")
            return not verdict.passed

        for kind, table in drawn.draw(subjects.load(checkpoint), seed).items():
            caught = sum(judged(f"{kind} {label}", damage) for label, damage in table.items())
            print(f"{name}, {kind}: {caught} of {len(table)} caught", flush=True)
        alarms = sum(
            judged(f"noise {size} {n}", lambda s, _, a=(size / 100, n): subjects.add_noise(s, *a))
            for size, n in itertools.product((1, 2), (21, 22))
        )
        print(f"{name}, noise of 1 or 2%: {alarms} alarms of 4")


def noise(folder, options):
    """Stand-ins for a little more training."""
    for (checkpoint, name), size, seed in itertools.product(NAMES.items(), (1, 2), (11, 12, 13)):

        def run(checkpoint=checkpoint, size=size, seed=seed):
            return evaluate(
                subjects.add_noise(subjects.load(checkpoint), size / 100, seed).calculator
            )

        verdict = compare(kept(folder, f"{name} noise {size} {seed}", run), name)
        print(f"{name}, noise of {size}%: MAPE {verdict.changes['mape']:+.2f}, {outcome(verdict)}")


def fine_tuned(folder, options):
    """Against the model that they began from, and the seeds of one recipe against one another."""
    results = {
        recipe: kept(folder, f"chgnet {recipe}", lambda r=recipe: evaluate(fine_tunes.train(r)))
        for recipe in fine_tunes.SOUND + fine_tunes.BROKEN
    }
    for recipe, result in results.items():
        verdict = compare(result, "chgnet")
        wanted = "sound" if recipe in fine_tunes.SOUND else "broken"
        print(f"{recipe} ({wanted}), MAPE {result.metrics['mape']:.1f}: {outcome(verdict)}")
        print(*(f"    {line}\n" for line in verdict.lines[:2]), sep="", end="")
    seeds = [results[recipe] for recipe in fine_tunes.SEEDS]
    pairs = [outcome(compare(*pair)) for pair in itertools.permutations(seeds, 2)]
    print(f"one seed against one: {Counter(pairs)}")
    timid = [outcome(compare(results[fine_tunes.TOO_TIMID], seed)) for seed in seeds]
    print(f"a worse recipe against each seed: {Counter(timid)}")


def same_weights(folder, options):
    """Real pytest runs, against baselines made on one thread with no workers."""
    (seed, *_), _ = small_mace.train("held-out", folder / "mace", options.python)
    table = f'family = "mace"\ncheckpoint = "{seed}"\npython = "{options.python}"\n'
    (folder / "pyproject.toml").write_text(
        f'[tool.cleavage.models.double]\n{table}dtype = "float64"\n'
        f'[tool.cleavage.models.single]\n{table}dtype = "float32"\n'
    )
    ways = {
        "two workers": (["-n2"], {}),
        "two threads": ([], {"OMP_NUM_THREADS": "2"}),
        "an older processor's kernels": ([], OLDER),
        "the plain path": (["--cleavage-plain"], {}),
    }
    runs = {(name, way): ways[way] for name, way in itertools.product(NAMES.values(), ways)}
    runs["double", "its baseline"] = ["--cleavage-update"], {}
    runs["single", "float32 against float64"] = ["--cleavage-against=double"], {}
    for (name, way), (arguments, environment) in runs.items():
        path = folder / f"{name} {way}.json"
        if not path.exists():
            command = [sys.executable, "-m", "pytest", f"--cleavage-model={name}", *arguments]
            command += ["--cleavage-only", f"--cleavage-json={path}"]
            subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True)
        against = (
            folder / "baselines/cleavage/wide/double.json" if name not in NAMES.values() else name
        )
        verdict = compare(Result.load(path), against)
        nearest = max(f.share_of_bound for f in verdict.findings if f.what.endswith("drift"))
        print(f"{name}, {way}: {outcome(verdict)}, at {nearest:.0%} of the nearest bound")


def seeds(folder, options):
    paths, bulks = small_mace.train("held-out", folder / "mace", options.python)
    run = functools.partial(evaluate, "mace-omat", data="wide", python=options.python)
    *results, on_bulks = (
        kept(folder, f"mace {path.stem}", functools.partial(run, checkpoint=path))
        for path in [*paths, bulks]
    )
    for result in results:
        others = [other for other in results if other is not result]
        print(
            f"a seed of {result.metrics['mape']:.1f}%: {outcome(compare(result, others))}; bulks "
            f"alone, {on_bulks.metrics['mape']:.1f}%: {outcome(compare(on_bulks, others))}"
        )
    verdicts = [compare(*pair) for pair in itertools.permutations(results, 2)]
    failed = [verdict for verdict in verdicts if not verdict.passed]
    advised = sum(any(f.what == "seeds" for f in verdict.findings) for verdict in failed)
    print(f"one seed against one: {len(failed)} of {len(verdicts)} fail, {advised} with advice")


def real_pairs(folder, options):
    """The makers' own retrainings, each way round."""
    for pair in (("nequix-omat", "nequix-mp"), ("7net-0", "7net-0-22may2024")):
        for old, new in (pair, pair[::-1]):
            extra = {}
            if new.startswith("nequix"):
                extra = {"checkpoint": options.nequix / f"{new}-1.nqx", "python": options.python}
            result = kept(folder, new, functools.partial(evaluate, new, **extra))
            verdict = compare(result, SHIPPED / f"cleavage/wide/{old}.json")
            print(f"{old} to {new}: {outcome(verdict)}", *verdict.problems, sep="\n  ")


SECTIONS = {
    section.__name__: section
    for section in (
        wiped,
        other_faults,
        shipped,
        held_out,
        noise,
        fine_tuned,
        same_weights,
        seeds,
        real_pairs,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable)
    parser.add_argument("--nequix", type=Path, default=Path(), help="the folder of its weights")
    parser.add_argument("--tensornet", type=Path, help="the folder of tensornet-matpes-pbe")
    options = parser.parse_args()
    if "held_out" in (options.sections or SECTIONS) and not options.tensornet:
        parser.error("held_out needs --tensornet")
    warnings.simplefilter("ignore")
    for section in options.sections or SECTIONS:
        print(f"\n## {section}", flush=True)
        SECTIONS[section](options.folder, options)
