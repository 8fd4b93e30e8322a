"""The check that every adapter must pass: the shortcuts that it declares change no energy."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ase import Atoms
from ase.build import bulk, surface
from ase.data import atomic_numbers, covalent_radii

from pytest_cleavage.core import project
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.engine import audit, probes
from pytest_cleavage.engine.batching import Answer, Batcher
from pytest_cleavage.engine.shortcuts import RESTING_ON
from pytest_cleavage.models import loading
from pytest_cleavage.models.adapter import Adapter
from pytest_cleavage.models.backend import Backend
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.process.child import ChildBackend, Placement
from pytest_cleavage.models.spec import BATCH, SINGLE_ROUNDING, ModelSpec
from pytest_cleavage.models.task import ENERGIES, FORCES, BatchedForces

# Each way to cut n structures into requests.
_ALONE = {"one at a time": lambda n: [[i] for i in range(n)]}
_BATCHED = {
    "in one batch": lambda n: [list(range(n))],
    "in reverse": lambda n: [list(range(n))[::-1]],
    "in two batches": lambda n: [list(range(1, n, 2)), list(range(0, n, 2))],
}


def check(
    model: Adapter | str, checkpoint: str | Path | None = None, python: str | None = None
) -> dict[str, float | None]:
    """Return each probe's deviation in meV/Å², or raise AssertionError with those that fail.

    An adapter runs in this process. A name or a factory, as for --cleavage-model, runs in its own.
    """
    if isinstance(model, Adapter):
        if checkpoint or python:
            raise CleavageError("An adapter is already loaded: give no checkpoint or python.")
        with loading.borrow(model, ModelSpec("adapter", "adapter"), {}) as backend:
            return _check(backend)
    here = Path.cwd()
    spec = registry.resolve(model, registry.known_models(project.find_root()), here)
    python = python or spec.python
    spec = replace(
        spec,
        checkpoint=str(here / checkpoint) if checkpoint else spec.checkpoint,
        python=python and registry.interpreter(str(python), here),
    )
    with closing(ChildBackend(spec, Placement(search_path=[str(here)]))) as child:
        return _check(child)


def _check(backend: Backend) -> dict[str, float | None]:
    shortcuts = backend.info.shortcuts
    if not shortcuts:
        raise CleavageError("The model declares no shortcuts, so there is nothing to check.")
    slab, crystal = _cells(backend.info.elements or [])
    known: dict[object, Answer] = {}

    def energies(structures: Sequence[Structure], fast: bool) -> list[float]:
        return backend.run(ENERGIES, Batch.of(structures), fast).energies

    def plain(structures: Sequence[Structure]) -> list[Answer]:
        if new := [s for s in structures if s.to_bytes() not in known]:
            answers = map(Answer, energies(new, False))
            known.update(zip(map(Structure.to_bytes, new), answers, strict=True))
        return [known[structure.to_bytes()] for structure in structures]

    probed = probes.probe([slab], [crystal], plain)

    def deviation(cut: Callable[[int], list[list[int]]], fast: bool) -> float | None:
        def evaluate(structures: Sequence[Structure]) -> list[Answer]:
            found: dict[int, float] = {}
            for part in cut(len(structures)):
                found.update(zip(part, energies([structures[i] for i in part], fast), strict=True))
            return [Answer(float(found[index])) for index in range(len(structures))]

        return probed.forward_deviation(evaluate)

    measured = {
        f"forward, {name}": deviation(cut, True)
        for name, cut in (_ALONE | _BATCHED if BATCH in shortcuts else _ALONE).items()
    }
    measured["calculator, after the forward pass"] = deviation(_BATCHED["in one batch"], False)
    for name, resting in RESTING_ON.items():
        if name != "repeat" and shortcuts & resting:  # `plain` answers from memory.
            measured[name] = probed.deviations[name]
    failed = [probes.explain(*probe) for probe in measured.items() if not probes.holds(probe[1])]
    if BATCH in shortcuts and not failed:
        failed += _batched_forces(backend, [slab, crystal, slab])
    if failed:
        raise AssertionError("\n  ".join(["The adapter's shortcuts change its energies:", *failed]))
    return measured


def _batched_forces(backend: Backend, structures: list[Structure]) -> list[str]:
    """What is wrong with the pass that relaxes, if the calculator gives forces."""
    batcher, items = Batcher(backend), [audit.Item("the probe", s, None, False) for s in structures]
    plain = batcher.run(FORCES, structures)
    if plain[0].forces is None:
        return []
    fast = batcher.run(BatchedForces(), structures, frozenset({BATCH}))
    why = audit.force_disagreement(items, plain, fast, SINGLE_ROUNDING)
    return [fast[0].problem or why] if why else []


def _cells(elements: Iterable[str]) -> tuple[Structure, Structure]:
    """A rattled slab of two elements that the model knows, and a bulk cell of one atom."""
    usual = sorted(elements or ["Ni", "Al"], key=lambda e: (e not in ("Ni", "Al"), e))
    first, second = (usual * 2)[:2]
    bond = 1.03 * sum(covalent_radii[atomic_numbers[element]] for element in (first, second))
    edge = 2 * bond / 3**0.5
    cube = Atoms([first, second], [[0, 0, 0], [edge / 2] * 3], cell=[edge] * 3, pbc=True)
    slab = surface(cube, (1, 1, 0), layers=3, vacuum=7.5)
    slab.rattle(0.05, seed=1)  # Symmetry could hide a fault.
    return Structure.of(slab), Structure.of(bulk(second, "fcc", a=bond * 2**0.5))
