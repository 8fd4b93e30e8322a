"""What the user asked for, from pytest's options or from Python. Nothing here is checked yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

DEFAULT_TIMEOUT = 300.0


class PathSetting(NamedTuple):
    """A value that may be a path, with the folder that it is then relative to."""

    text: str
    folder: Path
    from_ini: bool = False

    @property
    def path(self) -> Path:
        return self.folder / Path(self.text).expanduser()


@dataclass(frozen=True, kw_only=True)
class Settings:
    #: The project's root, whose pyproject.toml names its models.
    root: Path
    #: pytest's rootdir, under which the baselines are.
    rootdir: Path
    models: Sequence[PathSetting] = ()
    checkpoints: Sequence[PathSetting] = ()
    pythons: Sequence[PathSetting] = ()
    #: Where a model's process looks for a factory's module.
    search_path: Sequence[Path] = ()

    suites: Sequence[str] = ()
    #: The ini file's suites, which its rules and its data are for.
    ini_suites: Sequence[str] = ()
    data: Sequence[PathSetting] = ()
    training_sets: Sequence[PathSetting] = ()
    unit: str | None = None
    drop_hubbard: bool = False
    sample: int | None = None
    part: str | None = None

    baselines: Path | None = None
    against: PathSetting | None = None
    tolerances: Sequence[PathSetting] = ()
    limits: Sequence[PathSetting] = ()
    ignored_elements: str | None = None
    update: bool = False
    rank: bool = False

    device: str = "auto"
    timeout: float = DEFAULT_TIMEOUT
    plain: bool = False
    isolate: bool = False
    resume: bool = False
