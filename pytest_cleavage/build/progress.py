"""The calculations of one calculator: each is computed once, and saved as it comes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_cleavage.build.results import say
from pytest_cleavage.build.surface import Calculation
from pytest_cleavage.core import files
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.errors import ModelError
from pytest_cleavage.models.task import Forces, Task

#: In eV an atom: above the noise of a converged DFT run or a float32 model.
REPEATS_WITHIN = 1e-4


class Record(NamedTuple):
    energy: float
    seconds: float
    forces: list[list[float]] | None


class Progress:
    def __init__(self, backend: Backend, folder: Path) -> None:
        self._backend, self.folder = backend, folder

    def read(self, calculation: Calculation) -> Record | None:
        path = self._path(calculation)
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            if (forces := record.get("forces")) is not None:
                shape = calculation.structure.positions.shape
                forces = np.array(forces, dtype=float).reshape(shape).tolist()
            return Record(float(record["energy"]), float(record["seconds"]), forces)
        except (ValueError, KeyError, TypeError):
            say(f"{path} is damaged, so it is computed again.")
            return None

    def add(self, name: str, calculation: Calculation, forces: bool, series: str = "") -> Record:
        """Compute and save. Calculations of one `series` in a row share a calculator."""
        record = self._compute(calculation, forces, series)
        text = json.dumps({"name": name, **record._asdict()})
        files.write_text(self._path(calculation), text + "\n")
        return record

    def check(
        self, wanted: Mapping[str, tuple[str, Calculation]], saved: Mapping[str, Record]
    ) -> None:
        """Repeat the quickest saved calculation of each element.

        A factory can read what its identity does not show: weights, pseudopotentials, variables.
        """
        if saved:
            say(f"{len(saved)} of {len(wanted)} are saved. Checking that they can be repeated.")
        checked: set[str] = set()
        for key in sorted(saved, key=lambda key: saved[key].seconds):
            name, calculation = wanted[key]
            if calculation.structure.elements <= checked:
                continue
            try:
                energy = self._compute(calculation, forces=False).energy
            except ModelError as error:
                message = f"{name} was computed before, but fails now: {error}"
                raise CleavageError(message) from error
            if not abs(energy - saved[key].energy) <= REPEATS_WITHIN * len(calculation.structure):
                raise CleavageError(
                    f"The calculator has changed: {name} was {saved[key].energy:.6f} eV and is "
                    f"now {energy:.6f} eV. Undo the change to go on, or remove {self.folder} to "
                    "start again."
                )
            checked |= calculation.structure.elements

    def _compute(self, calculation: Calculation, forces: bool, series: str = "") -> Record:
        info: dict[str, object] = {"kpts": calculation.kpts, "polar": calculation.polar}
        moments = None if calculation.moments is None else calculation.moments.tolist()
        info |= {"wants_forces": forces, "series": series, "moments": moments}
        task = (Forces if forces else Task)(info=info)
        output = self._backend.run(task, Batch.of([calculation.structure]))
        return Record(output.energies[0], output.seconds, output.properties[0].forces)

    def _path(self, calculation: Calculation) -> Path:
        return self.folder / f"{calculation.key}.json"
