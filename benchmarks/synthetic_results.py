"""Write made-up results of the size of the paper's set, to measure the reports with.

    python benchmarks/synthetic_results.py big.json
    time pytest-cleavage report big.json --html big.html

The labels, references and predictions are random. The structures are those of the embedded set,
repeated to the paper's sizes and left in the cache, so that the report embeds some as it would.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from ase.data import chemical_symbols

from pytest_cleavage import suites
from pytest_cleavage.core import files
from pytest_cleavage.core.geometry import CRYSTAL_SYSTEMS
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import store
from pytest_cleavage.data.dataset import Contents, Dataset, Row, Source, Term
from pytest_cleavage.gate.judge import Gate
from pytest_cleavage.gate.update import update
from pytest_cleavage.models.spec import Provenance
from pytest_cleavage.results import Results
from pytest_cleavage.results.rules import Rules
from pytest_cleavage.results.run import Measured, Run

SLABS_OF_MATERIAL = 10
PLANES = ("1,0,0", "1,1,0", "1,1,1", "1,-1,0")


def dataset(slabs: int) -> Dataset:
    random = np.random.default_rng(0)
    core = suites.get("cleavage").open(Source("core"))
    shapes = []
    for row in range(len(core.table)):
        slab, bulk = core.structures(row)
        shapes.append([Term(Structure.of(slab.atoms().repeat((2, 2, 1))), 1), Term(bulk, -1)])
    rows = []
    for number in range(slabs):
        material, surface = divmod(number, SLABS_OF_MATERIAL)
        if not surface:
            system, level = random.choice(list(CRYSTAL_SYSTEMS)), random.lognormal(4.5, 0.4)
        term, plane = divmod(surface, len(PLANES))
        labels = {
            "formula": "synthetic",
            "miller": PLANES[plane],
            "term": term,
            "thickness": round(random.uniform(8, 30), 3),
            "crystal_system": str(system),
            "symmetric": random.random() < 0.4,
        }
        name, reference = f"made-up-{material}", round(level * random.lognormal(0, 0.15), 4)
        terms = shapes[number % len(shapes)]
        rows.append(Row(f"{name}/{PLANES[plane]}/{term}", name, terms, reference, labels))
    return store.convert_once("synthetic", slabs, lambda: Contents(rows))


def results(models: int, slabs: int) -> Results:
    """Each model is gated on the first, and is worse than the one before."""
    random = np.random.default_rng(1)
    table = dataset(slabs).table
    elements = [
        " ".join(sorted(random.choice(chemical_symbols[1:95], size, replace=False)))
        for size in random.choice([1, 2, 3], len(table.starts), p=[0.01, 0.28, 0.71])
    ]
    column = np.array(elements)[table.group_numbers]
    table = replace(table, columns={**table.columns, "elements": column})
    runs = []
    for model in range(models):
        noise = 0.02 * (1 + model / 2) * random.standard_t(2.5, slabs)
        values = (table["reference"] * (0.98 - 0.15 * model / models + noise)).round(6)
        seconds = (0.008 * (1 + model) * random.lognormal(0, 0.3, slabs)).round(7)
        measured = Measured(
            predictions=dict(zip(table.ids, values.tolist(), strict=True)),
            seconds=dict(zip(table.ids, seconds.tolist(), strict=True)),
            provenance=Provenance(str(model)),
            path="fast",
            devices=["cpu"],
        )
        source = Source("/synthetic")
        runs.append(
            Run("cleavage", f"made-up-{model}", "made-up", source, table, measured=measured)
        )
    with tempfile.TemporaryDirectory() as root:
        gate = Gate(Rules(), Path(root))
        update(gate, runs[:1])
        return Results(gate.rules, [(run, gate.judge(run)) for run in runs])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--models", type=int, default=5)
    parser.add_argument("--slabs", type=int, default=36_718)
    options = parser.parse_args()
    files.write_text(options.output, results(options.models, options.slabs).to_json())
