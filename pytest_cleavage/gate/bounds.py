"""How far a figure may worsen, and the finding that says whether it did."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from pytest_cleavage.core.errors import some
from pytest_cleavage.core.finding import EPSILON, Finding
from pytest_cleavage.suites.metric import Metric
from pytest_cleavage.suites.watch import Watch

#: Seeds widen a bound to this many of their standard deviations, up to this many times itself.
SEED_DEVIATIONS, MOST_WIDENING = 4.0, 1.5


def widened(watch: Watch) -> Watch:
    if (seeds := len(watch.olds)) < 2:
        return watch
    spread = SEED_DEVIATIONS * watch.olds.std(axis=0, ddof=1) * math.sqrt(1 + 1 / seeds)
    return replace(watch, allowed=spread.clip(watch.allowed, MOST_WIDENING * watch.allowed))


def without(watch: Watch, elements: Collection[str]) -> Watch:
    """With no bound on the subjects that hold one of these elements."""
    left_out = [not set(own).isdisjoint(elements) for own in watch.elements]
    return replace(watch, allowed=np.where(left_out or False, np.inf, watch.allowed))


def findings(watches: Iterable[Watch]) -> Iterator[Finding]:
    """One for each check, about the subject that is furthest past its bound or nearest to it."""
    for what, own in itertools.groupby(watches, lambda watch: watch.what):
        found = [(share, w, place) for w in own for place, share in _leading(w)]
        found.sort(key=lambda each: -each[0])
        if not found:
            continue
        failed = [(w, i) for _, w, i in found if w.worse_by[i] > w.allowed[i] + EPSILON]
        watch, worst = failed[0] if failed else found[0][1:]
        message, subject = f"{what}: {sentence(watch, worst)}", watch.subjects[worst] or None
        if others := list(dict.fromkeys(w.subjects[i] for w, i in failed[1:])):
            message += f"\n  also past their bounds: {some(others, 8)}"
        values = watch.old[worst], watch.new[worst], watch.allowed[worst]
        yield Finding(what, "failed" if failed else "passed", message, subject, *values)


def _leading(watch: Watch) -> Iterator[tuple[int, float]]:
    shares = watch.shares
    places = {*np.flatnonzero(shares > 1).tolist(), *np.argsort(-shares)[:1].tolist()}
    return ((place, shares[place]) for place in sorted(places))


def sentence(watch: Watch, place: int) -> str:
    old, new, shown = watch.old[place], watch.new[place], _precise_enough(watch, place)
    change = f"{'rose' if new > old else 'fell'} from {shown.quantity(old)} to"
    now = f"{'stayed at' if new == old else change} {shown.quantity(new)}"
    return f"{shown.label.format(watch.subjects[place])} {now}; {limit(watch, place)}"


def _precise_enough(watch: Watch, place: int) -> Metric:
    """With the digits that a tight bound needs, and that show a narrow failure."""
    size = watch.allowed[place] or abs(watch.worse_by[place])
    excess = watch.worse_by[place] - watch.allowed[place]
    needed = (math.ceil(-math.log10(x) - 1e-6) for x in (size / 10, excess) if 0 < x < 0.1)
    return replace(watch.shown_as, digits=min(max([watch.shown_as.digits, *needed]), 7))


def limit(watch: Watch, place: int) -> str:
    old, allowed, shown = watch.old[place], watch.allowed[place], _precise_enough(watch, place)
    if watch.either_way:
        return f"it may move by {shown.quantity(allowed)}"
    worst = shown.quantity(abs(shown.badness(old) + allowed))
    return {
        "higher": f"the least allowed is {shown.quantity(old - allowed)}",
        "nearer zero": f"it may be {worst} from zero",
        "nearer one": f"it may be {worst} from one",
    }.get(shown.better, f"the most allowed is {worst}")
