"""Add per-metal shifts to the energies of the frames with U, and copy all else as it is."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.data import inputs
from pytest_cleavage.data.hubbard import U_METALS, has_u
from pytest_cleavage.training import energies, frames
from pytest_cleavage.training.copying import Change, Copier

WANG = "wang"
#: No shift is this large, in eV, unless it is in another unit.
_MOST_SHIFT = 50
_LONGEST_FILE = 1 << 20
_EXAMPLE = '{"Fe": -2.1, "Ni": -2.4}'


def wang_shifts() -> dict[str, float]:
    """The GGA/GGA+U part of the MP2020 corrections, which is the same for O and for F."""
    from pymatgen.entries.compatibility import MaterialsProject2020Compatibility

    return dict(MaterialsProject2020Compatibility(check_potcar=False).u_corrections["O"])


def read_shifts(path: Path) -> dict[str, float]:
    """What `u-shift fit` wrote, or just an object of metals and their shifts."""
    if not path.exists():
        raise CleavageError(f"There is no file {path}. --shifts takes a JSON file, or {WANG}.")
    with inputs.open_text(path) as text:
        start = text.read(_LONGEST_FILE)
    try:
        shifts = json.loads(start, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise CleavageError(f"{path} is not JSON such as {_EXAMPLE}: {error}.") from None
    if isinstance(shifts, dict):
        shifts = shifts.get("shifts", shifts)
    if not isinstance(shifts, dict):
        raise CleavageError(f"{path} must hold an object such as {_EXAMPLE}.")
    for metal, shift in shifts.items():
        if metal not in U_METALS:
            raise CleavageError(f"{path}: {metal!r} is not one of {', '.join(U_METALS)}.")
        if type(shift) not in (int, float) or not abs(shift) < _MOST_SHIFT:
            raise CleavageError(
                f"{path}: the shift of {metal}, {shift!r}, is not a number of eV "
                f"between -{_MOST_SHIFT} and {_MOST_SHIFT}."
            )
    return shifts


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise CleavageError(f"The file of shifts gives {key!r} twice.")
        found[key] = value
    return found


@dataclass
class Shifter:
    shifts: Mapping[str, float]
    named_keys: Sequence[str]
    frames_read: int = 0
    frames_shifted: int = 0
    shifted_keys: set[str] = field(default_factory=set)
    #: Other keys of shifted frames that look like energies.
    left_keys: set[str] = field(default_factory=set)
    other_files: list[str] = field(default_factory=list)

    def copy(self, source: Path, target: Path) -> None:
        with progress_bar(None, "Shifting frames") as bar:

            def change(frame: frames.Frame) -> Change | None:
                bar.update()
                return self._change(frame)

            Copier(change, self.other_files).copy(source, target)

    def summary(self) -> str:
        line = f"Shifted {self.frames_shifted:,} of {self.frames_read:,} frames"
        keys = " and ".join(sorted(self.shifted_keys))
        lines = [f"{line}, in {keys}." if keys else f"{line}: U applies to none."]
        if self.left_keys:
            lines.append(f"Left as they were: {some(sorted(self.left_keys))}. See --energy-key.")
        if self.other_files:
            lines.append(f"Copied without being read: {some(self.other_files)}.")
        return "\n".join(lines)

    def _change(self, frame: frames.Frame) -> Change | None:
        self.frames_read += 1
        energies.refuse_shifted(frame)
        composition = frames.composition(frame)
        if not has_u(composition):
            return None
        metals = [metal for metal in U_METALS if metal in composition]
        if lacking := [metal for metal in metals if metal not in self.shifts]:
            raise CleavageError(
                f"{frame.where}: U applies to this frame, but there is no shift for "
                f"{' or '.join(lacking)}. Fit to pairs that determine it, or add it to the shifts."
            )
        total = round(sum(composition[metal] * self.shifts[metal] for metal in metals), 10)
        named = self.named_keys or [""]
        keys = {energies.choose_key(frame, key, "--energy-key") for key in named}
        self.frames_shifted += 1
        self.shifted_keys |= keys
        self.left_keys |= {
            key for key in frame.info if "energy" in key and "unit" not in key
        } - keys
        atoms = sum(composition.values())
        shifted = {key: energies.raw(frame, key, atoms).shifted(total) for key in keys}
        return Change(shifted, float(total))
