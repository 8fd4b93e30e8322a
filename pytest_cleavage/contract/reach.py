"""Atoms that are alone, far apart or very close. These structures hold every element."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from ase import Atoms

from pytest_cleavage.contract import structures
from pytest_cleavage.contract.outcome import Outcome
from pytest_cleavage.contract.subject import Answer, Subject

#: Shares of a covalent bond's length. Every real pair is far higher at the last than at the first.
_SHORT = (0.75, 0.6, 0.45)
#: In eV: a pair whose energy falls by this much over that range has a hole. With no repulsion
#: built in, a model is a few eV either way there, and its next training is too.
_DEEP = 10.0


def fragments(subject: Subject) -> Iterator[Outcome]:
    crystal = structures.rattled("covalent", subject.elements)
    cluster, atom = Atoms(crystal.numbers, crystal.positions), Atoms(crystal.numbers[1:2])
    alone = [subject.ask(structures.apart([each])) for each in (cluster, atom)]
    cases = {"a cluster and a distant atom": [0, 1], "a distant atom and a cluster": [1, 0]}
    cases["two lone atoms"] = [1, 1]
    for case, chosen in cases.items():
        together = structures.apart([(cluster, atom)[place] for place in chosen])
        wanted = _sum([alone[place] for place in chosen], together)
        yield from subject.compare("fragments", case, subject.ask(together), wanted)

    dimer = structures.dimer(crystal.symbols[:2], 1.0)
    yield from subject.compare("fragments", "a lone atom with no cell", subject.ask(atom), alone[1])
    in_box = subject.ask(structures.apart([dimer]))
    yield from subject.compare("fragments", "a dimer with no cell", subject.ask(dimer), in_box)

    def balanced(case: str, pieces: Sequence[Atoms]) -> Outcome:
        """No piece pushes itself along. A lone atom feels no force."""
        got = subject.ask(structures.apart(pieces))
        wanted = Answer(got.atoms, {"energy": got.values.get("energy", np.zeros(()))})
        if "forces" in alone[0].values:
            forces = got.values.get("forces", np.zeros((len(got.atoms), 3)))
            forces = forces.reshape(len(pieces), -1, 3)
            wanted.values["forces"] = (forces - forces.mean(axis=1, keepdims=True)).reshape(-1, 3)
        return next(subject.compare("fragments", case, got, wanted))

    # With three atoms, an array that is transposed has the right shape.
    yield balanced("three atoms", [cluster[:3]])
    atoms = [Atoms([symbol]) for symbol in subject.elements]
    yield _smallest(atoms, lambda some: balanced("a lone atom of each element", some))
    dimers = structures.dimers(subject.elements, 1.0)
    yield _smallest(dimers, lambda some: balanced("a dimer of each element", some))


def _sum(parts: Sequence[Answer], together: Atoms) -> Answer:
    if failed := next((part for part in parts if "energy" in part.problems), None):
        return failed
    values = {"energy": np.sum([part.values["energy"] for part in parts])}
    if all("forces" in part.values for part in parts):
        values["forces"] = np.concatenate([part.values["forces"] for part in parts])
    if all("stress" in part.values for part in parts):
        virial = sum(part.values["stress"] * part.atoms.cell.volume for part in parts)
        values["stress"] = virial / together.cell.volume
    return Answer(
        parts[-1].atoms, values, {n: w for part in parts for n, w in part.problems.items()}
    )


def _smallest(pieces: Sequence[Atoms], examine: Callable[[Sequence[Atoms]], Outcome]) -> Outcome:
    """The error of all the pieces, shown on as few as are still wrong."""
    whole = shown = examine(pieces)
    while not shown.holds and len(pieces) > 1:
        halves = pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]
        wrong = ((half, found) for half in halves if not (found := examine(half)).holds)
        pieces, shown = next(wrong, ([], shown))
    return Outcome(whole.check, whole.case, whole.error, shown.text, shown.frames[:1])


def holes(subject: Subject) -> Iterator[Outcome]:
    """The error is the share of the pairs that have one."""
    case, lengths, pushes = "pressing pairs of atoms together", [], []
    for share in _SHORT:
        dimers = structures.dimers(subject.elements, share)
        answer = subject.ask(structures.apart(dimers))
        if why := answer.problems.get("forces"):
            if subject.owes("forces"):
                yield Outcome.of("holes", case, math.inf, f"no forces ({why})", [answer.atoms])
            return
        bonds = np.array([dimer.positions[1] for dimer in dimers])
        lengths.append(np.linalg.norm(bonds, axis=1))
        pushes.append((answer.values["forces"][1::2] * bonds).sum(axis=1) / lengths[-1])
    # One call gives every pair's force, and Simpson's rule turns those into its energy.
    depths = (lengths[2] - lengths[0]) * (pushes[0] + 4 * pushes[1] + pushes[2]) / 6
    worst = int(depths.argmax())
    pair, start, end = "–".join(dimers[worst].symbols), lengths[0][worst], lengths[-1][worst]
    text = (
        f"{(depths > _DEEP).sum()} of {len(depths)} pairs fall into a hole. The energy of {pair} "
        f"changes by about {-depths[worst]:.3g} eV from {start:.2f} to {end:.2f} Å, and should rise"
    )
    frames = [structures.dimers(subject.elements, share)[worst] for share in _SHORT]
    error = (depths > _DEEP).mean()
    yield Outcome.of("holes", case, error, text, [structures.apart([each]) for each in frames])
