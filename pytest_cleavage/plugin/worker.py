"""In each process that runs tests: the one live model, and what the fixtures hand out."""

import functools
import json
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import pytest
from ase import Atoms

from pytest_cleavage import suites
from pytest_cleavage.engine.evaluate import Engine
from pytest_cleavage.errors import CleavageError
from pytest_cleavage.gate.journal import refusal
from pytest_cleavage.gate.run import Measured
from pytest_cleavage.models.process import ModelProcess, Placement
from pytest_cleavage.models.spec import ModelSpec
from pytest_cleavage.plugin import devices
from pytest_cleavage.plugin.plan import Plan, Selection, run_key
from pytest_cleavage.structure import Structure

#: The node id of the built-in module, and the report attribute that carries a shard's values.
BUILT_IN = "cleavage"
PIECE = "cleavage_piece"
_UNSENT = pytest.StashKey[str]()


@dataclass(frozen=True)
class Shard:
    selection: Selection
    number: int

    @property
    def name(self) -> str:
        selection = self.selection
        where = suites.get(selection.suite).place(selection.dataset.table)
        return f"{where}-{self.number + 1}of{len(selection.shards)}"

    @property
    def rows(self) -> np.ndarray:
        return self.selection.shards[self.number]

    @property
    def ids(self) -> list[str]:
        return self.selection.dataset.table["id"][self.rows].tolist()

    @property
    def references(self) -> np.ndarray:
        return self.selection.dataset.table["reference"][self.rows]

    @property
    def slabs(self) -> list[Atoms]:
        return [self.selection.dataset.structures(row)[0].atoms() for row in self.rows]

    @property
    def bulks(self) -> list[Atoms]:
        return [self.selection.dataset.structures(row)[1].atoms() for row in self.rows]


class Model:
    def __init__(self, spec: ModelSpec, plan: Plan, placement: Placement) -> None:
        if plan.isolate and spec.family and not spec.python:
            from pytest_cleavage.models.environments import isolated_python

            spec = replace(spec, python=isolated_python(spec))
            if not spec.factory:  # The environment's package is meant, not a checkout of it.
                placement = replace(placement, search_path=())
        self.spec, self.name = spec, spec.label
        self.process = ModelProcess(spec, placement)
        self._plan = plan
        self._engines: dict[str, Engine] = {}

    def energies(self, structures: Iterable[Atoms]) -> np.ndarray:
        """Total energies in eV. Raises CleavageError if the model gives none for a structure."""
        from pytest_cleavage.data.geometry import in_vacuum

        periodic = [in_vacuum(Structure.of(atoms), atoms.pbc.tolist()) for atoms in structures]
        answers = self.engine(self._plan.selections[0]).answers(periodic)
        for index, answer in enumerate(answers):
            if answer.problem:
                raise CleavageError(f"{self.name} failed on structure {index}: {answer.problem}")
        return np.array([answer.energy for answer in answers])

    def engine(self, selection: Selection) -> Engine:
        if selection.suite not in self._engines:
            engine = Engine(self.process, selection.dataset, self._plan.plain)
            self._engines[selection.suite] = engine
        return self._engines[selection.suite]


class Worker:
    def __init__(self, plan: Plan, distributed: bool) -> None:
        self._plan, self._distributed = plan, distributed
        self.shards = [
            Shard(each, number) for each in plan.selections for number in range(len(each.shards))
        ]
        self._live: Model | None = None
        self._unusable: dict[str, str] = {}
        self._latest: tuple[tuple[str, int], Measured] | None = None

    @functools.cached_property
    def _share(self) -> tuple[devices.Device, int]:
        return devices.share(self._plan.device, self._distributed)

    @property
    def device(self) -> devices.Device:
        return self._share[0]

    def model(self, item: pytest.Item, index: int) -> Model:
        spec = self._plan.models[index]
        if spec.label in self._unusable:
            self._give_up(item, spec, self._unusable[spec.label])
        if self._live is None or self._live.name != spec.label:
            self._stop_model()
            try:
                self._live = Model(spec, self._plan, self._placement())
            except CleavageError as error:
                self._give_up(item, spec, str(error))
        return self._live

    def result(self, item: pytest.Item, model: Model, shard: Shard) -> Measured:
        key = run_key(model.spec, shard.selection), shard.number
        if self._latest is None or self._latest[0] != key:  # Tests of one shard come together.
            try:
                self._latest = key, self._measure(model, shard)
            except CleavageError as error:
                self._give_up(item, model.spec, str(error))
        sent = json.dumps([model.name, shard.selection.suite, shard.number, vars(self._latest[1])])
        item.stash[_UNSENT] = sent
        return Measured(**json.loads(sent)[-1])  # A copy, which a user's test cannot spoil.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A report reaches the controller even if this worker crashes later.
        if _UNSENT in item.stash:
            setattr(report, PIECE, item.stash[_UNSENT])
            del item.stash[_UNSENT]
        return report

    def pytest_sessionfinish(self) -> None:
        self._stop_model()

    def _measure(self, model: Model, shard: Shard) -> Measured:
        engine = model.engine(shard.selection)
        on_gpu = model.process.info.device == "cuda"
        state = Measured(
            provenance=model.process.info.provenance,
            probes=engine.probed.deviations,
            probe_energies=engine.probed.energies,
            path="fast" if engine.shortcuts else "plain",
            why_plain=engine.why_plain,
            devices=[self.device.model if on_gpu else "cpu"],
            threads=[self._share[1]],
        )
        if saved := self._plan.saved.get(run_key(model.spec, shard.selection)):
            pieces = [Measured(**piece) for each in saved.values() for piece in each]
            if all(piece.other_code(state) for piece in pieces):
                raise CleavageError(refusal(model.name, pieces[0].other_code(state)))
            for fields in saved.get(shard.selection.shard_key(shard.number), []):
                if not Measured(**fields).other_code(state):
                    return Measured(**fields)
        return replace(state, **vars(engine.evaluate(shard.rows)))

    def _placement(self) -> Placement:
        device, threads = self._share
        wanted = "auto" if self._plan.device.lower() == "auto" else "cuda"
        return Placement(
            device=wanted if device.visible else "cpu",
            gpu=device.visible,
            threads=threads,
            timeout=self._plan.timeout,
            search_path=self._plan.search_path,
        )

    def _give_up(self, item: pytest.Item, spec: ModelSpec, reason: str) -> NoReturn:
        """The gate gives the reason once, rather than each shard."""
        self._unusable[spec.label] = reason
        item.stash[_UNSENT] = json.dumps([spec.label, None, None, {"error": reason}])
        if item.nodeid.startswith(f"{BUILT_IN}::"):
            pytest.skip(f"{spec.label} cannot run: see its gate")
        raise pytest.fail.Exception(reason, pytrace=False) from None

    def _stop_model(self) -> None:
        if self._live:
            self._live.process.close()
            self._live = None
