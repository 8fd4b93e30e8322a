"""The calculator's contract: what held must hold, and the rest may not get much worse."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from pytest_cleavage.contract.outcome import LIMITS, MOST_GROWTH, Outcome
from pytest_cleavage.core.finding import EPSILON, Finding, note
from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.gate.checks import drift
from pytest_cleavage.gate.comparison import Comparison


def check(comparison: Comparison) -> Iterator[Finding]:
    measured, seeds = comparison.run.measured, comparison.seeds
    now = measured.contract or _before_contract(measured.audit)
    befores = [
        seed.contract or {each.name: each.error for each in _before_contract(seed.audit)}
        for seed in seeds
    ]
    errors = ((name, math.inf if e is None else e) for each in befores for name, e in each.items())
    old = dict(sorted(errors, key=lambda each: each[1]))  # The worst of the seeds.
    if measured.contract and all(seed.contract for seed in seeds):
        now = [*now, *_lost_properties(now, old)]
    else:
        now = [each for each in now if each.name in old]
        if measured.contract and seeds[0].audit:
            advice = "to add it, run once with --cleavage-update"
            yield note(
                "contract", f"the baseline does not gate the calculator's contract; {advice}"
            )
    yield from findings(now, old, comparison.given, drift.widening(comparison))


def _before_contract(audit: Audit | None) -> list[Outcome]:
    """Release 0.2.0 checked the derivatives of one metal."""
    return [
        Outcome("gradient", f"the {name} of the metallic crystal", error, "the energy's is another")
        for name, error in (audit or Audit()).gradients.items()
    ]


def _lost_properties(now: Sequence[Outcome], old: Mapping[str, float]) -> Iterator[Outcome]:
    for name in sorted(old.keys() - {each.name for each in now}):
        if found := re.fullmatch(r"properties: (\w+)", name):
            yield Outcome("properties", found[1], None, "the calculator no longer declares it")


def findings(
    outcomes: Sequence[Outcome],
    old: Mapping[str, float],
    given: Mapping[str, float],
    widening: float = 1.0,
) -> Iterator[Finding]:
    """One for each check. A case that `old` lacks must hold."""

    def most(outcome: Outcome) -> float:
        before, what = old.get(outcome.name, 0.0), outcome.check
        limit = LIMITS[what] * (widening if LIMITS[what] < 0.01 else 1)
        if what in given:
            return before + given[what]
        # An answer that is off by its whole size is plain wrong, and by how much is chance.
        return math.inf if before >= 1 else max(limit, MOST_GROWTH * before)

    # A quantity that is gone altogether is one failure, and not one of each check.
    absent = [each for each in outcomes if each.check == "properties" and each.error is None]
    gone = tuple(f"no {each.case} " for each in absent if each.size > most(each))
    for what in LIMITS:
        own = [each for each in outcomes if each.check == what]
        failed = [each for each in own if each.size > most(each) + EPSILON]
        failed = [each for each in failed if not each.text.startswith(gone)]
        if not failed:
            yield from [Finding(what, "passed", f"{what}: no case is newly broken")] * bool(own)
            continue
        # A wrong answer does more harm than none.
        first = min(failed, key=lambda each: (_atoms(each), each.error is None, -each.size))
        message = f"{first.name}: {first.text}"
        if first.error is not None:
            message += f". The error is {_shown(what, first.error)}"
            if first.name in old:
                message += f", and was {_shown(what, old[first.name])} in the baseline"
            message += f"; the most allowed is {_shown(what, most(first))}"
        elif first.name in old:
            message += "; it held in the baseline"
        if others := [each.case for each in failed if each is not first]:
            message += f"\n  also broken: {_cases(others)}"
        before = old.get(first.name, 0.0)
        yield Finding(
            what, "failed", message, first.case, before, first.error, most(first) - before
        )


def never_held(outcomes: Sequence[Outcome]) -> Iterator[Finding]:
    """For a run that is stored as a baseline."""
    broken = [f"  {each.message}" for each in findings(outcomes, {}, {}) if each.status == "failed"]
    if broken:
        heading = "the calculator breaks its contract here, so later ones may too:"
        lines = (re.sub(r"; the most allowed.*", "", each).replace("\n", "\n  ") for each in broken)
        yield note("contract", "\n".join([heading, *lines]))


def _atoms(outcome: Outcome) -> float:
    return max((len(frame.numbers) for frame in outcome.frames), default=math.inf)


def _cases(cases: Sequence[str]) -> str:
    return "; ".join(cases[:6]) + (f"; and {len(cases) - 6} more" if cases[6:] else "")


def _shown(check: str, error: float) -> str:
    return f"{error:.3g} eV an atom" if check == "jump" else f"{100 * error:.4g}%"
