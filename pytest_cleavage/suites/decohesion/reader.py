"""From a cleavage set to the points of each plane's curve."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from pytest_cleavage.core import geometry
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.structure import Structure
from pytest_cleavage.data import records, separation, slab_record, stacking, units, values
from pytest_cleavage.data.dataset import Contents, Row, Source, Term
from pytest_cleavage.data.slabs import read_slabs
from pytest_cleavage.suites.decohesion import shape

MOST_PLANES, MOST_OPENINGS = 2_000, 200
#: In Å: the range of a reference's openings, and the widest step in which it can show a peak.
_NEAREST, _FURTHEST, _COARSEST = -1.0, 50.0, 0.5
#: From this opening, in Å, a reference must be this near to twice its cleavage energy.
_APART, _FACTOR = 4.0, 1.5

#: In meV/Å², by opening.
Curve = dict[float, float]


def read(path: Path, source: Source) -> Contents:
    if (count := records.count(path)) > MOST_PLANES:
        raise CleavageError(f"{path} has {count:,} slabs; decohesion's limit is {MOST_PLANES:,}.")
    slabs, curves = read_slabs(path, source.unit, source.drop_hubbard), _curves(path, source.unit)
    rows: list[Row] = []
    left_out = []
    for row in slabs.rows:
        slab, bulk = (term.structure for term in row.terms)
        if crystal := stacking.closed(slab, geometry.surface(slab), bulk):
            rows += _points(row, crystal, curves.get(row.id, {}))
        else:
            left_out.append(row.id)
    why = "they are relaxed, or do not close into their bulks"
    if not rows:
        raise CleavageError(f"No slab of {path} can be pulled apart: {why}.")
    notes = [f"left out {len(left_out):,} slabs, as {why}: {some(left_out)}"] if left_out else []
    return Contents(rows, [*slabs.notes, *notes], slabs.version)


def _points(slab: Row, crystal: Structure, curve: Curve) -> Iterator[Row]:
    weight = 1000 / float(np.linalg.norm(np.cross(*crystal.cell[:2])))
    peak, where = _peak(curve)
    labels = {
        "formula": slab.labels["formula"],
        "reference_work": 2 * slab.reference,
        "reference_peak": peak,
        "reference_peak_at": where,
    }
    for opening in sorted({*shape.OPENINGS.tolist(), *curve}):
        opened = separation.opened(crystal, opening) if opening else crystal
        yield Row(
            f"{slab.id}/{opening:+06.2f}",
            slab.id,
            [Term(opened, weight), Term(crystal, -weight)],
            curve.get(opening, np.nan),
            labels | {"opening": opening},
        )
    twice = [term._replace(weight=2 * term.weight) for term in slab.terms]
    yield Row(f"{slab.id}/cleaved", slab.id, twice, labels=labels | {"opening": shape.CLEAVED})


def _peak(curve: Curve) -> tuple[float, float]:
    """As `shape.peak` would find it on the reference, or zeros if that has too few points."""
    openings = np.array(sorted(curve))
    if len(openings) < 4:
        return 0.0, 0.0
    within = shape.EVEN[(openings[0] <= shape.EVEN) & (openings[-1] >= shape.EVEN)]
    if len(within) < 4:
        return 0.0, 0.0
    stress, where = shape.peak(within, CubicSpline(openings, [curve[x] for x in openings])(within))
    after = int(np.searchsorted(openings, where))
    is_seen = after < len(openings) - 1 and openings[after] - openings[after - 1] <= _COARSEST
    return (round(stress, 4), round(where, 3)) if is_seen else (0.0, 0.0)


def _curves(path: Path, unit: str | None) -> dict[str, Curve]:
    found = {}
    for record in records.records(path):
        given = [record.fields.get(name) for name in ("openings", "curve")]
        if not all(map(values.is_missing, given)):
            slab = slab_record.parse(record, unit)
            try:
                found[slab.id] = _curve(slab, *given)
            except ValueError as error:
                raise CleavageError(f"{record.where}: {slab.id}: {error}.") from None
    return found


def _curve(slab: slab_record.Slab, *given: Any) -> Curve:
    openings, energies = map(_numbers, given, ("opening", "ref_decohesion"))
    if len(openings) != len(energies):
        raise ValueError(f"it has {len(openings)} openings and {len(energies)} ref_decohesion")
    if len(openings) > MOST_OPENINGS:
        raise ValueError(f"it has {len(openings):,} openings; the limit is {MOST_OPENINGS}")
    if not all(_NEAREST <= x <= _FURTHEST and abs(x - round(x, 2)) < 1e-6 for x in openings):
        raise ValueError(
            f"openings are whole hundredths of an Å, from {_NEAREST:g} to {_FURTHEST:g}"
        )
    curve = {round(x, 2) + 0: energy for x, energy in zip(openings, energies, strict=True)}
    if len(curve) < len(openings) or 0 not in curve:
        raise ValueError("its openings must all differ, and one must be 0, the whole crystal")
    scale = units.IN_MEV[slab.unit or units.EV]
    curve = {x: round(scale * (energy - curve[0]), 6) for x, energy in curve.items()}
    end, twice = curve[max(curve)], 2 * slab.in_mev
    if max(curve) >= _APART and not (slab.checked or 1 / _FACTOR < end / twice < _FACTOR):
        raise ValueError(
            f"its curve ends at {end:.4g} meV/Å², and twice its cleavage energy is {twice:.4g}. "
            "Both take one unit, and the curve is not halved. If it is right, give checked=true"
        )
    return curve


def _numbers(value: Any, what: str) -> list[float]:
    texts = [] if values.is_missing(value) else re.findall(r"[^\s,;\[\](){}]+", str(value))
    return [values.number(text, what) for text in texts]
