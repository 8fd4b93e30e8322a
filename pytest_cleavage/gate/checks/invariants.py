"""What the baseline's model did, and any later one must: probes, forces and stress."""

from collections.abc import Iterator, Mapping

import numpy as np

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding, failure, note, status_of
from pytest_cleavage.engine import probes
from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.run import Run

#: In eV/Å. Smaller forces are symmetry's zero.
_LEAST_FORCE = 0.005


def check(run: Run, seeds: list[Baseline], given: Mapping[str, float]) -> Iterator[Finding]:
    bound = given.get("probe", probes.TOLERANCE)
    for name, deviation in run.measured.probes.items():
        held = name != "repeat" and all(probes.holds(seed.probes.get(name)) for seed in seeds)
        if held:
            status = "failed" if deviation is None else status_of(deviation, bound)
            broken = f"{probes.explain(name, deviation)}; it held in the baseline"
            message = broken if status == "failed" else f"the {name} probe holds"
            yield Finding("probe", status, message, name, new=deviation, bound=bound)
    audit, audits = run.measured.audit, [seed.audit for seed in seeds if seed.audit]
    if audit and not audits:
        yield note(
            "audit",
            "the baseline has no audit, so forces, stress and bulk energies are not compared; "
            "to add it, run once with --cleavage-update",
        )
    if not (audit and audits):
        return
    if audit.disagreement and all(each.compared and not each.disagreement for each in audits):
        yield failure("audit", f"{audit.disagreement}; they agreed in the baseline")
    yield from lost_derivatives(run, seeds[0])


def lost_derivatives(run: Run, baseline: Baseline) -> Iterator[Finding]:
    audit, before = run.measured.audit, baseline.audit
    if not (audit and before):
        return
    if zeroed := [name for name in audit.structures if _have_vanished(name, audit, before)]:
        message = f"the forces on {some(zeroed)} are zero, and were not in the baseline"
        yield Finding("forces", "failed", message, zeroed[0])
    for quantity in ("forces", "stress"):
        lost = [
            name
            for name, now in audit.structures.items()
            if getattr(before.structures.get(name), quantity, None) is not None
            if getattr(now, quantity) is None and quantity not in now.not_finite
            if not now.problem or now.row not in (None, *run.measured.failures)
        ]
        if lost:
            why = audit.structures[lost[0]].problem or audit.why_missing
            message = f"no {quantity} for {some(lost, 3)}, which the baseline had ({why})"
            yield Finding(quantity, "failed", message, lost[0])


def _have_vanished(name: str, audit: Audit, before: Audit) -> bool:
    new, old = (getattr(each.structures.get(name), "forces", None) for each in (audit, before))
    return bool(new and old and np.abs(old).max() > _LEAST_FORCE > 1000 * np.abs(new).max())
