"""What each plane's curve is held to."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from pytest_cleavage.suites.change import Change
from pytest_cleavage.suites.decohesion.shape import EVEN, Shape, shapes
from pytest_cleavage.suites.metric import Metric
from pytest_cleavage.suites.watch import Watch, figure

#: By how much each may grow, in % of the curve's size, or of the peak stress.
TOLERANCES = {
    "curve": 25.0,
    "peak_stress": 50.0,
    "kink": 1.5,
    "false_barrier": 10.0,
    "false_well": 5.0,
    "far_end": 0.5,
}
FAULTS = {
    "kink": "the kink or jump in {}",
    "false_barrier": "the false barrier in {}",
    "false_well": "the false well in {}",
    "far_end": "the gap between the far end and twice the cleavage energy of {}",
}
#: In meV/Å² and in GPa. They are added to a size, so that a weak plane's bound is not too tight.
SIZE_OFFSET, PEAK_OFFSET = 20.0, 2.0
#: A move from the baseline may be this many times as large, since it may be a gain.
WITHOUT_REFERENCE = 1.3
_UNIT = "meV/Å²"

#: One plane's shape in the run, and then in each of the baseline's seeds.
_Sides = Sequence[Shape]


def allowed(shape: Shape, check: str, given: Mapping[str, float]) -> float:
    return given.get(check, TOLERANCES[check]) / 100 * (shape.size + SIZE_OFFSET)


def watches(change: Change) -> Iterator[Watch]:
    every = (shapes(change.table, values) for values in (change.new, *change.olds))
    planes: list[_Sides] = list(zip(*every, strict=True))

    def watch(
        check: str, shown: Metric, of: Callable[[Shape, _Sides], float], either_way: bool = False
    ) -> Iterator[Watch]:
        """`of` gives NaN for a plane that it does not apply to."""
        chosen = [sides for sides in planes if np.isfinite(of(sides[0], sides))]
        if chosen:
            new, *olds = np.transpose([[of(each, sides) for each in sides] for sides in chosen])
            bounds = np.array([_bound(sides, check, change.given) for sides in chosen])
            names, elements = zip(*((s[0].name, s[0].elements) for s in chosen), strict=True)
            yield Watch(check, shown, names, new, np.array(olds), bounds, elements, either_way)

    for check, label in FAULTS.items():
        yield from watch(check, figure(label, _UNIT), functools.partial(_fault, check))
    yield from watch("curve", figure("the mean error of {}", _UNIT, 1), lambda s, _: s.error)
    yield from watch("curve", figure("the distance from the baseline's {}", _UNIT, 1), _distance)
    yield from watch(
        "peak_stress",
        figure("the error of the peak stress of {}", "GPa", 1),
        lambda s, _: abs(s.peak - s.reference_peak),
    )
    yield from watch(
        "peak_stress",
        figure("the peak stress of {}", "GPa", 1),
        lambda s, _: s.peak if np.isnan(s.reference_peak) else np.nan,
        either_way=True,
    )


def _fault(name: str, shape: Shape, sides: _Sides) -> float:
    return getattr(shape, name)


def _distance(shape: Shape, sides: _Sides) -> float:
    """With no reference, a curve is held to the baseline's."""
    old = np.mean([each.energies for each in sides[1:]], axis=0)
    return abs(shape.energies - old)[: len(EVEN)].mean() if np.isnan(shape.error) else np.nan


def _bound(sides: _Sides, check: str, given: Mapping[str, float]) -> float:
    first = sides[1]
    if check != "peak_stress":
        is_unlabelled = check == "curve" and np.isnan(first.error)
        return allowed(first, check, given) * (WITHOUT_REFERENCE if is_unlabelled else 1)
    share = given.get(check, TOLERANCES[check]) / 100
    if np.isfinite(first.reference_peak):
        return share * (first.reference_peak + PEAK_OFFSET)
    old = abs(float(np.mean([each.peak for each in sides[1:]])))
    return share * (old + PEAK_OFFSET) * WITHOUT_REFERENCE
