"""A loaded model on a data set: probe and audit it, choose the path, and turn rows into values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data.dataset import Dataset
from pytest_cleavage.engine import audit, gradients, probes
from pytest_cleavage.engine.batching import Answer, Batcher
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.spec import BATCH, ENERGY_ONLY, PRIMITIVE, SHARED_BULK
from pytest_cleavage.models.task import ENERGIES, FORCES, Task

PLAIN: frozenset[str] = frozenset()


@dataclass
class Evaluated:
    """What a model gave for some rows."""

    predictions: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    #: The failures that are due to elements that the model lacks, and those elements.
    lacking: dict[str, list[str]] = field(default_factory=dict)
    #: The time of each row's own structure.
    seconds: dict[str, float] = field(default_factory=dict)
    #: The time of every structure computed, bulks included.
    samples: list[float] = field(default_factory=list)
    #: What single precision may change in a row's value, where the energies are large.
    roundings: dict[str, float] = field(default_factory=dict)
    #: Each material's bulk energy, in eV an atom.
    bulk_energies: dict[str, float] = field(default_factory=dict)

    @property
    def errors(self) -> dict[str, str]:
        """The failures that nothing can excuse."""
        return {row: why for row, why in self.failures.items() if row not in self.lacking}


class Engine:
    """`unreferenced` are structures from outside the data set, which only the audit computes."""

    def __init__(
        self,
        backend: Backend,
        dataset: Dataset,
        plain: bool = False,
        unreferenced: Mapping[str, Structure] | None = None,
    ) -> None:
        self._dataset = dataset
        self._batcher = Batcher(backend)
        self._elements = backend.info.elements
        self._dtype = backend.info.provenance.dtype
        self.shortcuts = PLAIN if plain else backend.info.shortcuts
        self.why_plain = ""
        if not self.shortcuts and not plain:
            self.why_plain = "no shortcuts are declared for this calculator"
        self.probed = self._probe()
        items = audit.items(dataset, unreferenced or {}, self._elements)
        self.audit = self._audit(items)
        #: DFT's forces on the audited structures that have them.
        self.reference_forces: dict[str, list[list[float]]] = {
            item.name: forces.tolist()
            for item in items
            if item.chosen and item.chosen.place == dataset.own_structure[item.chosen.row]
            if (forces := dataset.reference_forces(item.chosen.row)) is not None
        }

    def evaluate(self, rows: Iterable[int]) -> Evaluated:
        done = Evaluated()
        places: dict[object, int] = {}
        queue: list[Structure] = []
        sums: dict[str, list[tuple[int, float, int]]] = {}
        groups: dict[str, str] = {}
        for row in rows:
            name = str(self._dataset.table["id"][row])
            if lacking := self._lacking(str(self._dataset.table["elements"][row]).split()):
                done.lacking[name] = lacking
                done.failures[name] = f"the model lacks {', '.join(lacking)}"
                continue
            sums[name], groups[name] = [], str(self._dataset.table["group"][row])
            for index, weight in self._dataset.terms(row):
                structure, copies = self._stand_in(index)
                place = places.setdefault(
                    structure.to_bytes() if self.shortcuts else index, len(queue)
                )
                if place == len(queue):
                    queue.append(structure)
                sums[name].append((place, weight * copies, index))
        answers = self.answers(ENERGIES, queue)
        for name, terms in sums.items():
            for place, _, index in terms:
                if problem := answers[place].problem:
                    is_bulk = self._dataset.is_bulk[index]
                    done.failures[name] = f"its bulk: {problem}" if is_bulk else problem
                    break
            else:
                value = sum(weight * answers[place].energy for place, weight, _ in terms)
                if abs(value) < 1e100:  # Its square must be finite too, for the metrics.
                    done.predictions[name] = round(value, 6)
                    done.seconds[name] = round(answers[terms[0][0]].seconds, 7)
                    size = sum(abs(weight * answers[place].energy) for place, weight, _ in terms)
                    done.roundings[name] = float(f"{probes.rounding('float32') * size:.2g}")
                    for place, _, index in terms:
                        if self._dataset.is_bulk[index]:
                            per_atom = answers[place].energy / len(queue[place])
                            done.bulk_energies.setdefault(groups[name], round(per_atom, 7))
                else:
                    done.failures[name] = f"the value is {value:g}"
        done.samples = [answer.seconds for answer in answers if answer.problem is None]
        return done

    def answers(self, task: Task, structures: Sequence[Structure]) -> list[Answer]:
        """For structures from outside the data set, each in the cell that it has."""
        return self._batcher.run(task, structures, self.shortcuts)

    def _probe(self) -> probes.Probed:
        has_forward = self.shortcuts & {ENERGY_ONLY, BATCH}
        probed = probes.probe(
            self._probe_candidates(bulk=False),
            self._probe_candidates(bulk=True),
            lambda structures: self._batcher.run(ENERGIES, structures),
            (lambda structures: self.answers(ENERGIES, structures)) if has_forward else None,
            self._dtype,
        )
        changes_cells = self.shortcuts & {PRIMITIVE, SHARED_BULK}
        if failed := [
            probes.explain(name, deviation)
            for name, deviation in probed.deviations.items()
            if not probes.holds(deviation) and (name == "forward" or changes_cells)
        ]:
            self.shortcuts, self.why_plain = PLAIN, "; ".join(failed)
        return probed

    def _audit(self, items: Sequence[audit.Item]) -> audit.Audit:
        """If the two paths disagree, the calculator is right, and computes every row."""
        answers = self._batcher.run(FORCES, [item.structure for item in items])
        rounding, why = probes.rounding(self._dtype), ""
        if self.shortcuts:
            stand_ins = [
                self._stand_in(item.chosen.place) if item.chosen else (item.structure, 1)
                for item in items
            ]
            fast = self.answers(ENERGIES, [structure for structure, _ in stand_ins])
            energies = [a.energy * copies for a, (_, copies) in zip(fast, stand_ins, strict=True)]
            if why := audit.disagreement(items, answers, energies, rounding):
                self.shortcuts, self.why_plain = PLAIN, why
        ids = self._dataset.table["id"]
        return audit.Audit(
            {
                item.name: audit.record(item, answer, item.chosen and str(ids[item.chosen.row]))
                for item, answer in zip(items, answers, strict=True)
            },
            gradients.mismatches(self.probed.slab, self.probed.bulk, self._batcher.run, rounding),
            next((answer.why_missing for answer in answers if answer.why_missing), ""),
            why,
        )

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
