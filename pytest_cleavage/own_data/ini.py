"""Add settings to the file in which pytest looks for them, and change none that it has."""

from __future__ import annotations

import configparser
import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_cleavage.core.errors import CleavageError

#: In pytest's order: a file, its section, and whether it counts without that section.
_PLACES = (
    ("pytest.toml", "pytest", True),
    (".pytest.toml", "pytest", True),
    ("pytest.ini", "pytest", True),
    (".pytest.ini", "pytest", True),
    ("pyproject.toml", "tool.pytest.ini_options", False),
    ("pyproject.toml", "tool.pytest", False),
    ("tox.ini", "pytest", False),
    ("setup.cfg", "tool:pytest", False),
)


class Ini(NamedTuple):
    path: Path
    section: str
    text: str

    @classmethod
    def of(cls, root: Path) -> Ini:
        for name, section, always in _PLACES:
            ini = cls(root / name, section, _read(root / name))
            if ini.path.is_file() and (always or ini.settings() is not None):
                return ini
        path = root / "pyproject.toml"
        return cls(path, "tool.pytest.ini_options", _read(path))

    def settings(self) -> Mapping[str, Any] | None:
        """None if the file lacks the section."""
        try:
            if self.path.suffix != ".toml":
                (parser := configparser.RawConfigParser()).read_string(self.text.lstrip("\ufeff"))
                return dict(parser).get(self.section)
            table: Any = tomllib.loads(self.text.lstrip("\ufeff"))
        except (ValueError, configparser.Error) as error:
            raise CleavageError(f"{self.path}: {error}") from error
        for key in self.section.split("."):
            table = table.get(key) if isinstance(table, dict) else None
        return table

    def lacking(self, wanted: Mapping[str, list[str]]) -> dict[str, list[str]]:
        return {key: own for key, own in wanted.items() if key not in (self.settings() or {})}

    def clashing(self, wanted: Mapping[str, list[str]]) -> list[str]:
        """The keys that the file sets to something else."""
        present = {key: own for key, own in (self.settings() or {}).items() if key in wanted}
        words = {
            key: " ".join(own) if isinstance(own, list) else str(own)
            for key, own in present.items()
        }
        return [
            key
            for key in present
            if words[key].lower().split() != " ".join(wanted[key]).lower().split()
        ]

    def lines(self, settings: Mapping[str, list[str]]) -> list[str]:
        if self.path.suffix != ".toml":
            return [
                line
                for key, own in settings.items()
                for line in (f"{key} =", *(f"    {each}" for each in own))
            ]
        values: dict[str, object] = dict(settings)
        for key, kind in (("cleavage_data", "\n".join), ("cleavage_isolate", any)):
            values |= {key: kind(settings[key])} if key in settings else {}
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]

    def with_settings(self, settings: Mapping[str, list[str]]) -> Ini:
        end = "\r\n" if "\r\n" in self.text else "\n"
        lines = "".join(end + line for line in self.lines(settings))
        heading = re.search(
            rf"^\ufeff?[ \t]*\[{re.escape(self.section)}\][^\r\n]*", self.text, re.M
        )
        if heading:
            text = self.text[: heading.end()] + lines + self.text[heading.end() :]
        else:
            text = f"{self.text}{end * bool(self.text)}[{self.section}]{lines}{end}"
        changed = self._replace(text=text)
        changed.settings()  # It raises if the section was written in some other way.
        return changed


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.is_file() else ""
    except UnicodeError as error:
        raise CleavageError(f"{path} is not UTF-8 text: save it as UTF-8.") from error
