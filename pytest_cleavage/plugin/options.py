"""Every option: its flag, its ini name and its meaning. Imported by every pytest run."""

from pathlib import Path
from typing import Any, NamedTuple

import pytest


class Option(NamedTuple):
    name: str
    kind: str  # as for `addini`
    metavar: str | None
    help: str
    has_ini: bool = True

    @property
    def key(self) -> str:
        """The ini name, and the name in `config.option`."""
        name = "models" if self.name == "model" else self.name
        return f"cleavage_{name.replace('-', '_')}".rstrip("_")


OPTIONS = {
    option.name: option
    for option in (
        Option("", "bool", None, "Run the models named in the ini file."),
        Option("model", "linelist", "NAME", "A registry name, module:factory or file.py:factory."),
        Option("only", "bool", None, "Leave out the repository's own tests."),
        Option("checkpoint", "linelist", "[LABEL=]GLOB", "Other weights for the one model given."),
        Option(
            "data",
            "linelist",
            "DATA",
            "wide, core, paper or a path. By default wide, or the set on which the models have "
            "baselines: for the paper's models that is paper, a download of 36,718 slabs.",
        ),
        Option(
            "training-set",
            "linelist",
            "FILE",
            "Split the metrics by what the model was trained on.",
        ),
        Option("unit", "string", "UNIT", "The references' unit: eV/A2 (default), meV/A2 or J/m2."),
        Option("drop-hubbard", "bool", None, "Drop materials with O or F and a Hubbard-U metal."),
        Option(
            "suite",
            "linelist",
            "SUITE",
            "A suite such as relaxed, a group such as hubbard, or all.",
        ),
        Option("sample", "int", "N", "Run N whole materials, stratified."),
        Option("baselines", "string", "DIR", "The only folder in which to look for baselines."),
        Option(
            "update",
            "bool",
            None,
            "Write this run as the baseline; of several checkpoints, as seeds.",
            has_ini=False,
        ),
        Option("rank", "bool", None, "Rank models or checkpoints, and judge none.", has_ini=False),
        Option("bounds", "bool", None, "Print the gate's bounds, and run nothing.", has_ini=False),
        Option(
            "contract",
            "bool",
            None,
            "Check only what users of an ASE calculator rely on. It needs no baseline.",
            has_ini=False,
        ),
        Option("against", "string", "MODEL|FILE", "Compare with another baseline or with results."),
        Option("tolerance", "linelist", "METRIC=X", "How far a metric may worsen."),
        Option("limit", "linelist", "METRIC=X", "The worst value allowed, whatever the baseline."),
        Option(
            "ignore-elements",
            "string",
            "SYMBOLS",
            "Elements that new weights may change freely, or none (default Po,At,Rn,Fr,Ra).",
        ),
        Option("device", "string", "DEVICES", "auto (default), cpu, cuda or cuda:0,cuda:2."),
        Option("timeout", "float", "SECONDS", "Stop a model that has not answered (default 300)."),
        Option("plain", "bool", None, "One calculator call for every structure as stored."),
        Option("python", "linelist", "[NAME=]PATH", "The interpreter of a model, a family or all."),
        Option("isolate", "bool", None, "Run each family in an environment built for it."),
        Option("resume", "bool", None, "Go on with an interrupted run.", has_ini=False),
        Option("part", "string", "I/N", "Run one part of N, to be merged.", has_ini=False),
        Option("json", "string", "PATH", "Write the results as JSON."),
        Option("html", "string", "PATH", "Write a report as one HTML file."),
        Option("markdown", "string", "PATH", "Write a summary as Markdown."),
        Option("csv", "string", "PATH", "Write one row for each slab and model."),
    )
}
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "bool": {"action": "store_true"},
    "linelist": {"action": "append"},
    "string": {},
    "int": {"type": int},
    "float": {"type": float},
}
_BENCHMARK_OPTIONS = ("save", "autosave", "compare", "compare_fail", "json")


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("cleavage", "surface-energy gate for interatomic potentials")
    for option in OPTIONS.values():
        text = f"{option.help} Repeatable." if option.kind == "linelist" else option.help
        arguments = _ARGUMENTS[option.kind] | (
            {"metavar": option.metavar} if option.metavar else {}
        )
        flag = f"--cleavage-{option.name}".rstrip("-")
        group.addoption(flag, dest=option.key, default=None, help=text, **arguments)
        if option.has_ini:
            # One set may be given as a string, which pytest refuses for a list in a TOML file.
            kind = "string" if option.name == "data" else option.kind
            parser.addini(option.key, option.help, kind, default=None)  # type: ignore[arg-type]


class Options:
    """The options' values: the command line's, or else the ini file's."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def given(self, name: str) -> Any:
        return self._config.getoption(OPTIONS[name].key)

    def ini(self, name: str) -> Any:
        option = OPTIONS[name]
        try:
            return self._config.getini(option.key) if option.has_ini else None
        except (TypeError, ValueError) as error:
            raise pytest.UsageError(f"{option.key} in the ini file: {error}") from error

    def __getitem__(self, name: str) -> Any:
        return self.ini(name) if self.given(name) is None else self.given(name)

    def path(self, name: str) -> Path | None:
        from_ini = self.given(name) is None
        folder = self._config.rootpath if from_ini else self._config.invocation_params.dir
        return folder / Path(self[name]).expanduser() if self[name] else None

    @property
    def active(self) -> bool:
        """Any of our flags asks for a run: if it were ignored, CI would pass with no gate."""
        if self.ini("") or any(self.given(name) is not None for name in OPTIONS):
            return True
        timing = any(self._config.getoption(f"benchmark_{n}", None) for n in _BENCHMARK_OPTIONS)
        return timing and bool(self.ini("model"))
