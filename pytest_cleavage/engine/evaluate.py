"""A loaded model on a data set: probe it, choose the path, and turn rows into values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.engine import probes
from pytest_cleavage.engine.batch import Answer, Batcher
from pytest_cleavage.models.process import ModelProcess
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY, PRIMITIVE, SHARED_BULK
from pytest_cleavage.structure import Structure

PLAIN: frozenset[str] = frozenset()


@dataclass
class Evaluated:
    """What a model gave for some rows. Only built-in types, since xdist sends it."""

    predictions: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    #: The failures that are due to elements that the model lacks, and those elements.
    lacking: dict[str, list[str]] = field(default_factory=dict)
    #: The time of each row's own structure.
    seconds: dict[str, float] = field(default_factory=dict)
    #: The time of every structure computed, bulks included.
    samples: list[float] = field(default_factory=list)

    @property
    def errors(self) -> dict[str, str]:
        """The failures that nothing can excuse."""
        return {row: why for row, why in self.failures.items() if row not in self.lacking}


class Engine:
    def __init__(self, process: ModelProcess, dataset: Dataset, plain: bool) -> None:
        self._dataset = dataset
        self._batcher = Batcher(process)
        self._elements = process.info.elements
        allowed = PLAIN if plain else process.info.shortcuts
        self.probed = probes.probe(
            self._probe_candidates(bulk=False),
            self._probe_candidates(bulk=True),
            lambda structures: self._batcher.run(structures, PLAIN),
            (lambda structures: self._batcher.run(structures, allowed))
            if allowed & {ENERGY_ONLY, BATCH}
            else None,
        )
        failed = [
            probes.explain(name, deviation)
            for name, deviation in self.probed.deviations.items()
            if not probes.holds(deviation) and (name == "forward" or _changes_cells(allowed))
        ]
        self.shortcuts = PLAIN if failed else allowed
        self.why_plain = "; ".join(failed)
        if not allowed and not plain:
            self.why_plain = "no shortcuts are declared for this calculator"

    def evaluate(self, rows: Iterable[int]) -> Evaluated:
        done = Evaluated()
        places: dict[object, int] = {}
        queue: list[Structure] = []
        sums: dict[str, list[tuple[int, float, int]]] = {}
        for row in rows:
            name = str(self._dataset.table["id"][row])
            if lacking := self._lacking(str(self._dataset.table["elements"][row]).split()):
                done.lacking[name] = lacking
                done.failures[name] = f"the model lacks {', '.join(lacking)}"
                continue
            sums[name] = []
            for index, weight in self._dataset.terms(row):
                structure, copies = self._stand_in(index)
                place = places.setdefault(
                    structure.to_bytes() if self.shortcuts else index, len(queue)
                )
                if place == len(queue):
                    queue.append(structure)
                sums[name].append((place, weight * copies, index))
        answers = self._batcher.run(queue, self.shortcuts)
        for name, terms in sums.items():
            for place, _, index in terms:
                if problem := answers[place].problem:
                    done.failures[name] = (
                        "its bulk: " * bool(self._dataset.is_bulk[index]) + problem
                    )
                    break
            else:
                value = sum(weight * answers[place].energy for place, weight, _ in terms)
                if abs(value) < 1e100:  # Its square must be finite too, for the metrics.
                    done.predictions[name] = round(value, 6)
                    done.seconds[name] = round(answers[terms[0][0]].seconds, 7)
                else:
                    done.failures[name] = f"the value is {value:g}"
        done.samples = [answer.seconds for answer in answers if answer.problem is None]
        return done

    def answers(self, structures: Sequence[Structure]) -> list[Answer]:
        """Energies of structures from outside the data set, each in the cell that it has."""
        return self._batcher.run(structures, self.shortcuts)

    def _stand_in(self, index: int) -> tuple[Structure, float]:
        """The structure to compute for a stored one, and how many of it the stored one holds."""
        structure = stored = self._dataset.stored[index]
        if SHARED_BULK in self.shortcuts and self._dataset.is_bulk[index]:
            structure = self._dataset.reduced[self._dataset.twin[index]]
        elif PRIMITIVE in self.shortcuts:
            structure = self._dataset.reduced[index]
        return structure, len(stored) / len(structure)

    def _lacking(self, elements: Iterable[str]) -> list[str]:
        return sorted(set(elements) - self._elements) if self._elements else []

    def _probe_candidates(self, bulk: bool) -> list[Structure]:
        """The smallest structures of three compositions, compounds first among slabs.

        They come from the whole set, so that every worker, part and sample has the same.
        """
        dataset = self._dataset
        pool = dataset.reduced
        indices = np.flatnonzero(dataset.is_bulk == bulk)
        if not len(indices):
            indices = np.arange(len(dataset.is_bulk))
        sizes = pool.sizes[indices]
        # A lone atom in a box, as a suite may have, would show nothing.
        order = indices[np.lexsort((sizes, (sizes == 1) & ~dataset.is_bulk[indices]))]
        found: dict[frozenset[str], Structure] = {}
        for index in order[:2000]:
            structure = pool[index]
            if not self._lacking(structure.elements):
                found.setdefault(frozenset(structure.elements), structure)
        small = list(found.values()) or [pool[order[0]]]
        if not bulk:
            most = 2 * len(small[0]) + 4
            small.sort(key=lambda slab: len(slab.elements) == 1 or len(slab) > most)
        return small[:3]


def _changes_cells(shortcuts: frozenset[str]) -> bool:
    return bool(shortcuts & {PRIMITIVE, SHARED_BULK})
