"""Copy a training set in the form that it has, changing some frames' energies and nothing else."""

import itertools
import math
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.data import folders, inputs, xyz
from pytest_cleavage.training import aselmdb, frames


class Change(NamedTuple):
    energies: dict[str, float]  # by lower-case key
    shift: float  # in eV


@dataclass
class Copier:
    change: Callable[[frames.Frame], Change | None]
    #: The files of a folder or a zip that hold no frames that can be read.
    other_files: list[str] = field(default_factory=list)

    def copy(self, source: Path, target: Path) -> None:
        """Write the whole target, or nothing."""
        frames.check_path(source)
        if source.is_dir():
            self._folder(source, target)
            return
        if _form(source) != _form(target):
            raise CleavageError(f"{source} is {_form(source)}, so name the output as one too.")
        with files.replacing(target) as temporary:
            self._file(source, temporary)

    def _folder(self, source: Path, target: Path) -> None:
        if target.exists():
            raise CleavageError(f"{target} exists, and a folder is never replaced. Name a new one.")
        if source.resolve() in target.resolve().parents:
            raise CleavageError(f"{target} is inside the input, which would then hold both sets.")
        wanted, found = set(inputs.files(source, frames.KINDS, math.inf)), folders.walk(source)
        paths = [path for path in found if not path.name.endswith(f"{aselmdb.SUFFIX}-lock")]
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            draft = Path(scratch, "set")
            for path in paths:
                copy = draft / path.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                if path in wanted:
                    self._file(path, copy)
                else:
                    shutil.copyfile(path, copy)
                    self.other_files.append(str(path.relative_to(source)))
            draft.rename(target)

    def _file(self, source: Path, target: Path) -> None:
        if inputs.kind(source) == aselmdb.SUFFIX:
            aselmdb.copy(source, target, self._fields)
        elif source.suffix.lower() == ".zip":
            self._zip(source, target)
        else:
            with target.open("wb") as stream:
                self._write(str(source), inputs.open_text(source), target.suffix, stream)

    def _zip(self, source: Path, target: Path) -> None:
        with (
            inputs.open_zip(source) as archive,
            zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as copy,
        ):
            wanted = set(inputs.members(archive, inputs.XYZ, math.inf))
            for member in archive.infolist():
                name, path = f"{source}/{member.filename}", PurePath(member.filename)
                entry = zipfile.ZipInfo(member.filename, member.date_time)
                entry.compress_type, entry.external_attr = copy.compression, member.external_attr
                with copy.open(entry, "w", force_zip64=member.file_size > 1 << 28) as stream:
                    if member in wanted:
                        self._write(name, inputs.open_member(archive, member), path.suffix, stream)
                        continue
                    with inputs.reading(name), inputs.member_bytes(archive, member) as original:
                        shutil.copyfileobj(original, stream)
                if not member.is_dir() and not any(map(folders.is_hidden, path.parts)):
                    self.other_files.append(member.filename)

    def _write(self, name: str, opened: inputs.Text, suffix: str, stream: IO[bytes]) -> None:
        texts = self._texts(name, opened)
        if opener := inputs.OPENERS.get(suffix.lower()):
            # gzip's own default is several times slower, for 2% less.
            level = {"compresslevel": 6} if suffix.lower() == ".gz" else {}
            with opener(stream, "wt", encoding="utf-8", newline="", **level) as text:
                text.writelines(texts)
        else:
            stream.writelines(text.encode() for text in texts)

    def _texts(self, name: str, opened: inputs.Text) -> Iterator[str]:
        with opened as text:
            # The second copy keeps what a frame does not: its count as written, and blank lines.
            parsed, raw = itertools.tee(text)
            for frame in frames.parse(name, parsed):
                while not (count := next(raw)).strip():
                    yield count
                _, *atoms = itertools.islice(raw, len(frame.lines) + 1)
                yield "".join([count, self._comment(frame), *atoms])
            yield from raw

    def _fields(self, row: aselmdb.Row) -> dict[str, Any] | None:
        change = self.change(row)
        return row.changed(change.energies, {frames.MARK: change.shift}) if change else None

    def _comment(self, frame: xyz.Frame) -> str:
        comment = frame.comment
        if not (change := self.change(frame)):
            return comment
        pairs = [pair for pair in xyz.PAIR.finditer(comment) if pair[1].lower() in change.energies]
        if len(pairs) > len(change.energies):
            keys = " or ".join(sorted(change.energies))
            raise CleavageError(f"{frame.where}: the frame gives {keys} twice.")
        mark = f" {frames.MARK}={change.shift!r}"
        for pair in reversed(pairs):
            key = pair[1].lower()
            value = pair[2].replace(frame.info[key], repr(change.energies[key]))
            comment = comment[: pair.start(2)] + value + mark + comment[pair.end(2) :]
            mark = ""
        return comment


def _form(path: Path) -> str:
    forms = {".zip": "a .zip", aselmdb.SUFFIX: f"an {aselmdb.SUFFIX}"}
    return forms.get(path.suffix.lower(), "an extxyz file")
