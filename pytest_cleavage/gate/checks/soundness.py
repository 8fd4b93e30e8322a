"""What is wrong with a run, or worth saying of it, whatever it is compared with."""

from collections.abc import Iterator, Mapping

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding, failure, note, status_of
from pytest_cleavage.engine import probes
from pytest_cleavage.gate.run import Run


def check(run: Run, incomplete: str | None, given: Mapping[str, float]) -> Iterator[Finding]:
    """`incomplete` says why the session as a whole cannot pass."""
    measured = run.measured
    if len(run.scored[0]):
        yield from (note("diagnosis", line) for line in run.suite.diagnose(*run.scored))
    if measured.why_plain:
        yield note("path", f"took the plain path: {measured.why_plain}")
    if measured.error:
        yield failure("model", measured.error)
    elif incomplete or (run.missing and not run.part):
        why = incomplete or f"no result for {some(run.missing)}"
        yield failure("complete", f"the run is incomplete: {why}")
    if not run.part:  # A part leaves these to `merge`.
        yield from _failed_rows(run)
        yield from _repeatability(run, given.get("repeat", probes.TOLERANCE))
        yield from _derivatives(run)


def _failed_rows(run: Run) -> Iterator[Finding]:
    if errors := run.measured.errors:
        count = f"{len(errors):,} of {len(run.table):,} {run.suite.noun}s"
        lines = [f"{count} failed, and are not in the metrics:"]
        lines += [f"  {row}: {why}" for row, why in sorted(errors.items())[:10]]
        lines += [f"  and {len(errors) - 10:,} more"] if len(errors) > 10 else []
        yield Finding("failures", "failed", "\n".join(lines), new=len(errors), bound=0)


def _repeatability(run: Run, tolerance: float) -> Iterator[Finding]:
    deviation = run.measured.probes.get("repeat")
    if deviation is None:
        return
    status, message = status_of(deviation, tolerance), "the model repeats its energies"
    if status == "failed":
        message = (
            f"{probes.explain('repeat', deviation)}. Is the model in training mode, with dropout "
            "on? Call eval(), or seed what it draws; or allow it with --cleavage-tolerance=repeat=X"
        )
    yield Finding("repeat", status, message, new=deviation, bound=tolerance)


def _derivatives(run: Run) -> Iterator[Finding]:
    audit = run.measured.audit
    if audit is None or not audit.has("energy_per_atom"):
        return
    for quantity in ("forces", "stress"):
        if bad := [name for name, each in audit.structures.items() if quantity in each.not_finite]:
            count = f"{len(bad)} of {len(audit.structures)} audited structures"
            message = f"NaN or infinity in the {quantity} of {count}: {some(bad)}"
            yield Finding(quantity, "failed", message, bad[0], new=len(bad), bound=0)
    if not audit.has("forces") and not audit.has("not_finite"):
        why = f" ({audit.why_missing})" if audit.why_missing else ""
        yield note("forces", f"gated on energies alone: the calculator gives no forces{why}")
