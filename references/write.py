"""Write the saved forces into the rattled crystals, and have a model label those with no DFT.

python references/write.py MODEL [--checkpoint PATH] [--python PATH]
"""

import argparse

import jobs
import numpy as np
import saved

from pytest_cleavage import evaluate
from pytest_cleavage.core.extxyz import format_frame
from pytest_cleavage.data import rattled

#: Training sets lack these, so no model's forces are worth keeping.
UNTRAINED = {"Po", "At", "Rn", "Fr", "Ra"}


def main(model, checkpoint, python):
    results = saved.read()
    missing = [job.name for job in jobs.forces() if "forces" not in results.get(job.key, {})]
    if missing:
        raise SystemExit(f"No DFT yet for {', '.join(missing)}: run compute.py forces.")
    by_dft = {job.name: results[job.key]["forces"] for job in jobs.forces()}
    run = evaluate(model, data="wide", sample=1, checkpoint=checkpoint, python=python)._run
    frames = []
    for name, crystal in rattled.crystals().items():
        audited = run.measured.audit.structures.get(name)
        info, forces = {"name": name}, by_dft.get(name)
        if forces:
            info["labelled_by"] = "GPAW 26.7.0, PBE"
        elif audited and name.split()[0] not in UNTRAINED:
            info["labelled_by"], forces = f"model-labelled by {model}", audited.forces
        vectors = {"ref_forces": np.array(forces)} if forces else {}
        frames.append(format_frame(crystal.structure, info, vectors))
    rattled.PATH.write_text("".join(frames), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--checkpoint")
    parser.add_argument("--python")
    main(**vars(parser.parse_args()))
