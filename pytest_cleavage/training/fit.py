"""Least-squares shifts that take PBE+U energies onto PBE's: Warford et al., equation 4."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.core.text import format_table
from pytest_cleavage.data.hubbard import U_METALS, has_u
from pytest_cleavage.training import energies, frames

_METALS = len(U_METALS)
#: The volumes of a pair may differ by this share, for rounding, and still be of one structure.
_SAME_VOLUME = 0.01
_CHUNK = 4096


class Pair(NamedTuple):
    composition: dict[str, int]
    gap: float  # the PBE+U energy less the PBE energy


@dataclass(frozen=True)
class Residuals:
    """Of PBE+U less PBE, in eV per atom."""

    pairs: int
    mean_before: float
    rms_before: float
    mean_after: float
    rms_after: float


@dataclass(frozen=True)
class Fit:
    shifts: dict[str, float]  # in eV for each atom of the metal
    standard_errors: dict[str, float]  # none if there are no more pairs than unknowns
    undetermined: dict[str, str]  # why, for each metal with no shift
    residuals: dict[str, Residuals]  # of "all" pairs, and of those that hold each metal
    pairs_without_u: int


def read_pairs(
    pbe: Path, pbe_u: Path | None, pbe_key: str | None, pbe_u_key: str | None
) -> Iterator[Pair | None]:
    """Frames of two files in step, or of one with both energies. None stands for one without U."""
    first = progress_bar(frames.read(pbe), "Reading frames")
    both: Iterable[tuple[frames.Frame | None, frames.Frame | None]] = (
        itertools.zip_longest(first, frames.read(pbe_u)) if pbe_u else ((f, f) for f in first)
    )
    for count, (plain, with_u) in enumerate(both):
        if plain is None or with_u is None:
            short, long = (pbe, pbe_u) if plain is None else (pbe_u, pbe)
            raise CleavageError(f"{short} ends after {count:,} frames, but {long} has more.")
        composition = frames.composition(plain)
        if with_u is not plain:
            _check_same(plain, with_u, composition)
        if not has_u(composition):
            yield None
            continue
        atoms = sum(composition.values())
        higher = _energy(with_u, pbe_u_key, "--pbe-u-key", atoms)
        yield Pair(composition, higher - _energy(plain, pbe_key, "--pbe-key", atoms))


def _energy(frame: frames.Frame, named: str | None, option: str, atoms: int) -> float:
    energies.refuse_shifted(frame)
    return energies.raw(frame, energies.choose_key(frame, named, option), atoms).total


def _check_same(plain: frames.Frame, with_u: frames.Frame, composition: dict[str, int]) -> None:
    volumes = frames.volume(plain), frames.volume(with_u)
    if frames.composition(with_u) != composition:
        what = "atoms"
    elif volumes[0] and volumes[1] and abs(volumes[0] / volumes[1] - 1) > _SAME_VOLUME:
        what = "volumes"
    else:
        return
    raise CleavageError(
        f"{plain.where} and {with_u.where} have different {what}. "
        "The two files must hold the same structures in the same order."
    )


class _Sums:
    """Sums of products of each pair's metal counts and gap, from which all else follows."""

    def __init__(self) -> None:
        self.without_u = 0
        self.total = np.zeros((_METALS + 1, _METALS + 1))
        # The same per atom, with a last column of ones: for each metal's pairs, then for all.
        self.per_atom = np.zeros((_METALS + 1, _METALS + 2, _METALS + 2))

    def add(self, chunk: list[Pair | None]) -> None:
        pairs = [pair for pair in chunk if pair]
        self.without_u += len(chunk) - len(pairs)
        if not pairs:
            return
        rows = np.array([[*(held.get(m, 0) for m in U_METALS), gap] for held, gap in pairs])
        sizes = np.array([[sum(pair.composition.values())] for pair in pairs])
        self.total += rows.T @ rows
        scaled = np.hstack([rows, sizes]) / sizes
        for index in range(_METALS + 1):
            chosen = scaled[rows[:, index] > 0] if index < _METALS else scaled
            self.per_atom[index] += chosen.T @ chosen


def fit(pairs: Iterable[Pair | None]) -> Fit:
    """Minimize the squared error of total energies, in constant memory."""
    sums, stream = _Sums(), iter(pairs)
    while chunk := list(itertools.islice(stream, _CHUNK)):
        sums.add(chunk)
    count = round(sums.per_atom[-1, -1, -1])
    if not count:
        raise CleavageError(f"No frame holds O or F with one of {', '.join(U_METALS)}.")
    if not sums.total[-1, -1]:
        raise CleavageError("The PBE and PBE+U energies are the same. Check the files and keys.")
    normal = sums.total[:-1, :-1]
    inverse = np.linalg.pinv(normal, 1e-13, hermitian=True)
    solution = -inverse @ sums.total[:-1, -1]
    # A shift is determined if it has no part in any change of shifts that no energy would show.
    unseen = np.eye(_METALS) - inverse @ normal
    spare = count - round(_METALS - unseen.trace())
    squares = max(float(np.append(solution, 1) @ sums.total @ np.append(solution, 1)), 0.0)
    result = Fit({}, {}, {}, {"all": _residuals(sums.per_atom[-1], solution)}, sums.without_u)
    for index, metal in enumerate(U_METALS):
        if not normal[index, index]:
            result.undetermined[metal] = "no pair with U holds it"
            continue
        result.residuals[metal] = _residuals(sums.per_atom[index], solution)
        if tied := [m for m, part in zip(U_METALS, unseen[index], strict=True) if abs(part) > 1e-4]:
            others = " and ".join(other for other in tied if other != metal) or "other metals"
            result.undetermined[metal] = f"its count never varies apart from that of {others}"
            continue
        result.shifts[metal] = round(float(solution[index]), 6)
        if spare:
            variance = squares / spare * inverse[index, index]
            result.standard_errors[metal] = round(math.sqrt(variance), 6)
    return result


def _residuals(products: np.ndarray, shifts: np.ndarray) -> Residuals:
    count, figures = products[-1, -1], []
    for applied in (0 * shifts, shifts):
        weights = np.append(applied, [1, 0])
        mean_square = max(weights @ products @ weights / count, 0.0)
        figures += [float(weights @ products[-1] / count), math.sqrt(mean_square)]
    return Residuals(round(count), *(round(figure, 6) + 0.0 for figure in figures))


def describe(result: Fit) -> str:
    rows = []
    for name, found in result.residuals.items():
        shift, error = result.shifts.get(name), result.standard_errors.get(name)
        rows.append(
            [
                name,
                f"{found.pairs:,}",
                "-" if shift is None else f"{shift:+.4f}",
                "-" if error is None else f"{error:.4f}",
                f"{found.mean_before:+.4f}",
                f"{found.rms_before:.4f}",
                f"{found.mean_after:+.4f}",
                f"{found.rms_after:.4f}",
            ]
        )
    headers = "Metal,Pairs,Shift,Std. error,Mean before,RMS before,Mean after,RMS after"
    lines = [
        format_table([headers.split(","), *rows[1:], rows[0]]),
        "Shifts are in eV for each atom of the metal. Residuals are PBE+U less PBE, in eV/atom.",
    ]
    if result.pairs_without_u:
        lines.append(f"Pairs left out since U does not apply to them: {result.pairs_without_u:,}.")
    lines += [f"{metal} is undetermined: {why}." for metal, why in result.undetermined.items()]
    if result.residuals["all"].mean_before < 0:
        lines.append("U can only raise an energy, but these are lower. Are the two swapped?")
    return "\n".join(lines)
