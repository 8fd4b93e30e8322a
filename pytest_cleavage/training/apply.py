"""Add per-metal shifts to the energies of the frames with U, and copy all else as it is."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError, some
from pytest_cleavage.core.progress import progress_bar
from pytest_cleavage.data import inputs, xyz
from pytest_cleavage.data.hubbard import U_METALS, has_u
from pytest_cleavage.training import frames

WANG = "wang"
#: No shift is this large, in eV, unless it is in another unit.
_MOST_SHIFT = 50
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
        try:
            shifts = json.load(text, object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, RecursionError) as error:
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

    def copy(self, source: Path, target: Path) -> None:
        """Write the whole target, or nothing."""
        if source.is_dir() or ".zip" in (source.suffix.lower(), target.suffix.lower()):
            raise CleavageError("u-shift apply takes and writes one file, not a folder or a zip.")
        opener = inputs.OPENERS.get(target.suffix.lower(), open)
        # gzip's own default is several times slower, for 2% less.
        level = {"compresslevel": 6} if target.suffix.lower() == ".gz" else {}
        with (
            files.replacing(target) as temporary,
            opener(temporary, "wt", encoding="utf-8", newline="", **level) as text,
        ):
            text.writelines(self._texts(source))

    def summary(self) -> str:
        line = f"Shifted {self.frames_shifted:,} of {self.frames_read:,} frames"
        if not self.frames_shifted:
            return f"{line}: U applies to none."
        line += f", in {' and '.join(sorted(self.shifted_keys))}."
        if self.left_keys:
            line += f"\nLeft as they were: {some(sorted(self.left_keys))}. See --energy-key."
        return line

    def _texts(self, source: Path) -> Iterator[str]:
        with inputs.open_text(source) as text:
            # The second copy keeps what a frame does not: its count as written, and blank lines.
            parsed, raw = itertools.tee(text)
            for frame in progress_bar(frames.parse(str(source), parsed), "Shifting frames"):
                while not (count := next(raw)).strip():
                    yield count
                _, *atoms = itertools.islice(raw, len(frame.lines) + 1)
                yield "".join([count, self._comment(frame), *atoms])
            yield from raw

    def _comment(self, frame: xyz.Frame) -> str:
        self.frames_read += 1
        frames.refuse_shifted(frame)
        composition = frames.composition(frame)
        if not has_u(composition):
            return frame.comment
        metals = [metal for metal in U_METALS if metal in composition]
        if lacking := [metal for metal in metals if metal not in self.shifts]:
            raise CleavageError(
                f"{frame.where}: U applies to this frame, but there is no shift for "
                f"{' or '.join(lacking)}. Fit to pairs that determine it, or add it to the shifts."
            )
        total = round(sum(composition[metal] * self.shifts[metal] for metal in metals), 10)
        named = self.named_keys or [""]
        keys = {frames.energy_key(frame, key, "--energy-key") for key in named}
        self.frames_shifted += 1
        self.shifted_keys |= keys
        self.left_keys.update(key for key in frame.info if "energy" in key and key not in keys)
        return _shifted(frame, keys, total)


def _shifted(frame: xyz.Frame, keys: set[str], total: float) -> str:
    comment = frame.comment
    pairs = [pair for pair in xyz.PAIR.finditer(comment) if pair[1].lower() in keys]
    if len(pairs) > len(keys):
        raise CleavageError(f"{frame.where}: the frame gives {' or '.join(sorted(keys))} twice.")
    mark = f" {frames.MARK}={float(total)!r}"
    for pair in reversed(pairs):
        key = pair[1].lower()
        energy = round(frames.raw_energy(frame, key) + total, 10)
        value = pair[2].replace(frame.info[key], repr(energy))
        comment = comment[: pair.start(2)] + value + mark + comment[pair.end(2) :]
        mark = ""
    return comment
