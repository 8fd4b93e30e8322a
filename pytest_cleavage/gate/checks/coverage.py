"""Which rows and elements a verdict covers, and which the model or the baseline lacks."""

from collections.abc import Iterator

import numpy as np
from ase.data import atomic_numbers

from pytest_cleavage import suites
from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import Finding, failure, note
from pytest_cleavage.data import trained_on
from pytest_cleavage.engine.audit import Audit
from pytest_cleavage.gate import scores
from pytest_cleavage.gate.comparison import Comparison
from pytest_cleavage.gate.set_change import new_rows
from pytest_cleavage.results.baseline import Baseline
from pytest_cleavage.results.run import Run

BUILD_ADVICE = "For a gate on your own chemistry, run `pytest-cleavage init`"
#: A gate on fewer slabs says little, and a model of up to so many elements needs slabs of each.
FEW_SLABS, FEW_ELEMENTS = 20, 20


def lost_elements(run: Run, baseline: Baseline | None) -> Iterator[Finding]:
    rows = sorted(run.measured.lacking.keys() - (new_rows(run, baseline) if baseline else ()))
    lacked = {symbol for row in rows for symbol in run.measured.lacking[row]}
    if lost := sorted(lacked.difference(baseline.lacking if baseline else ())):
        message = f"the model lacks {some(lost, 10)}, which the baseline had"
        yield Finding("elements", "failed", f"{message}: no value for {some(rows)}", lost[0])


def lost_unreferenced(run: Run, baseline: Baseline) -> Iterator[Finding]:
    """A structure with no reference may fail or be absent only if it did so in the baseline."""
    if run.measured.audit is None:
        return
    now = run.measured.audit.structures
    lost: dict[str, str] = {}
    for name, before in (baseline.audit or Audit()).structures.items():
        if before.row is None and not before.problem:
            why = now[name].problem if name in now else "the model lacks it"
            lost |= {name: why} if why else {}
    if lost:
        first = next(iter(lost))
        message = f"no energy for {some(list(lost), 10)}, which the baseline had ({lost[first]})"
        yield Finding("elements", "failed", message, first)


def unshared_rows(comparison: Comparison) -> Iterator[Finding]:
    """Rows that the baseline has no value for are excused only if it lacked their elements."""
    run, baseline = comparison.run, comparison.seeds[0]
    scored, noun = run.scored[0], run.suite.noun
    if len(comparison.table) == len(scored):
        return
    unshared = scored.take(
        ~np.isin(scored["id"], [*comparison.table.ids, *new_rows(run, baseline)])
    )
    lacked = [not set(text.split()).isdisjoint(baseline.lacking) for text in run.table["elements"]]
    excused = np.isin(unshared["group"], run.table["group"][lacked])
    if excused.any():
        which = f"elements that the baseline lacked ({some(baseline.lacking, 10)})"
        yield note("coverage", f"not compared: {excused.sum():,} {noun}s with {which}")
    if not excused.all():
        message = f"the baseline has no value for {some(unshared['id'][~excused].tolist(), 3)}"
        if baseline.sample:
            message += f"; it was made with --cleavage-sample={baseline.sample}"
        yield failure("coverage", message)
    elif not len(comparison.table):
        yield failure("coverage", f"the run and the baseline share no {noun}")


def nothing_scored(run: Run) -> Finding:
    message = f"no {run.suite.noun} could be scored"
    if known := run.measured.lacking and run.measured.elements:
        message += f": none of {run.table.name} is made of the model's {some(known, 10)} alone"
        message += f". {BUILD_ADVICE}" if run.suite.reads_slabs else ""
    return failure("coverage", message)


def by_training_set(run: Run, comparison: Comparison | None) -> Iterator[Finding]:
    """The main metrics on what the model has seen and on what it has not."""
    table, values = (comparison.table, comparison.new) if comparison else run.scored
    if trained_on.COLUMN not in table.columns:
        return
    for name, meaning in trained_on.GROUPS.items():
        if (mask := table[trained_on.COLUMN] == name).any():
            new = run.suite.score(table.take(mask), values[mask])
            old = scores.mean(scores.on_slice(comparison, mask)[0]) if comparison else {}
            shown = [
                f"{metric.label} {' → '.join(metric.quantity(x) for x in pair if x is not None)}"
                for key, metric in run.suite.metrics.items()
                if metric.tolerance is not None
                and (pair := (old.get(key), new[key]))[1] is not None
            ]
            message = f"{meaning} ({mask.sum():,} {run.suite.noun}s): {', '.join(shown)}"
            first = next(iter(run.suite.metrics))
            yield Finding("training_set", "note", message, name, old.get(first), new[first])


def summary(run: Run, comparison: Comparison | None) -> Iterator[Finding]:
    """How many rows and how many of the model's elements the verdict rests on."""
    table, noun = comparison.table if comparison else run.scored[0], run.suite.noun
    if not len(run.scored[0]):
        return
    if run.measured.lacking:
        left_out = f"{len(run.table) - len(run.scored[0]):,} {noun}s"
        why = f"lacks {some(run.lacked_elements, 10)}"
        if run.measured.elements and len(run.measured.elements) <= 10:
            why = f"has only {some(run.measured.elements, 10)}"
        yield note("elements", f"scored without {left_out}: the model {why}")
    scored = {symbol for text in np.unique(table["elements"]).tolist() for symbol in text.split()}
    audits = [
        run.measured.audit,
        *(seed.audit for seed in (comparison.seeds if comparison else [])),
    ]
    audited = set.intersection(*((audit or Audit()).elements for audit in audits))
    covered, known = scored | audited, run.measured.elements
    count = f"{len(covered)} of the model's {len(known)}" if known else str(len(covered))
    message = f"covered {len(table):,} {noun}s and {count} elements"
    if audited - scored:
        message += f", {len(audited - scored)} of them by the audit alone"
    if wider := run.suite.wider_data(run.source):
        unseen = sorted(
            set(known or list(atomic_numbers)[1:95]) - covered, key=atomic_numbers.__getitem__
        )
        if unseen:
            message += (
                f". A fault in {some(unseen, 8)} would go unseen; to cover them, run once with "
                f"--cleavage-data={wider} --cleavage-update"
            )
    if run.suite.name == suites.DEFAULT and not run.sample:
        own = known if known and len(known) <= FEW_ELEMENTS else ()
        if without := sorted(set(own) - scored):
            message += f". No slab holds {some(without, 8)}"
        if without or len(table) < FEW_SLABS:
            message += f". {BUILD_ADVICE}"
    yield Finding(
        "coverage", "note", message, new=len(covered), bound=len(known) if known else None
    )
