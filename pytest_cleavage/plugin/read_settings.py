"""From pytest's options to the settings of a run."""

import pytest

from pytest_cleavage.core import project
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.plugin.options import OPTIONS, Options
from pytest_cleavage.run.settings import DEFAULT_TIMEOUT, PathSetting, Settings


def read_settings(config: pytest.Config) -> Settings:
    options, rootdir, here = Options(config), config.rootpath, config.invocation_params.dir
    _check(options)
    if sum(str(a).startswith("--cleavage-against") for a in config.invocation_params.args) > 1:
        raise CleavageError("--cleavage-against was given twice, and a run has one baseline.")

    for name in (
        "rank",
        "bounds",
        "contract",
    ):  # In addopts, these would turn off every gate unseen.
        if options[name] and f"--cleavage-{name}" not in config.invocation_params.args:
            raise CleavageError(f"--cleavage-{name} runs no gate, so it must be typed.")

    def from_ini(name: str, commas: bool = False) -> list[PathSetting]:
        return [PathSetting(text, rootdir, True) for text in _listed(options.ini(name), commas)]

    def from_flags(name: str, commas: bool = False) -> list[PathSetting]:
        return [PathSetting(text, here) for text in _listed(options.given(name), commas)]

    def texts(name: str, commas: bool = False) -> list[PathSetting]:
        return from_flags(name, commas) or from_ini(name, commas)

    root = project.find_root(rootdir, here)
    return Settings(
        root=root,
        rootdir=rootdir,
        models=texts("model", commas=True),
        checkpoints=texts("checkpoint"),
        pythons=texts("python"),
        search_path=[*config.getini("pythonpath"), here, rootdir, root],
        suites=_listed(options["suite"], commas=True),
        ini_suites=_listed(options.ini("suite"), commas=True),
        data=texts("data"),
        training_sets=texts("training-set"),
        unit=options["unit"],
        drop_hubbard=bool(options["drop-hubbard"]),
        sample=options["sample"],
        part=options["part"],
        baselines=options.path("baselines"),
        against=next(iter(texts("against")), None),
        tolerances=from_ini("tolerance", commas=True) + from_flags("tolerance", commas=True),
        limits=from_ini("limit", commas=True) + from_flags("limit", commas=True),
        ignored_elements=options["ignore-elements"],
        update=bool(options["update"]),
        rank=bool(options["rank"]),
        device=options["device"] or "auto",
        timeout=DEFAULT_TIMEOUT if options["timeout"] is None else options["timeout"],
        plain=bool(options["plain"]),
        isolate=bool(options["isolate"]),
        resume=bool(options["resume"]),
    )


def _check(options: Options) -> None:
    # An unset shell variable must not quietly mean the default, which is another gate.
    for name, option in OPTIONS.items():
        given = options.given(name)
        if option.kind in ("string", "linelist") and given is not None:
            values = [given] if isinstance(given, str) else given
            if not all(value.strip(", ") for value in values):
                raise CleavageError(f"--cleavage-{name} was given no value.")
    for other in ("part", "against"):
        if options["update"] and options.given(other):
            raise CleavageError(f"--cleavage-update cannot go with --cleavage-{other}.")
    for other in ("update", "against", "tolerance", "limit"):
        if options["rank"] and options.given(other):
            raise CleavageError(
                f"--cleavage-rank judges nothing, so it takes no --cleavage-{other}."
            )
    if options["part"] and not options["json"]:
        raise CleavageError("--cleavage-part needs --cleavage-json=PATH, for `merge` to read.")


def _listed(values: str | list[str] | None, commas: bool) -> list[str]:
    lines = values.splitlines() if isinstance(values, str) else values or []
    items = [item for line in lines for item in (line.split(",") if commas else [line])]
    return [item.strip() for item in items if item.strip()]
