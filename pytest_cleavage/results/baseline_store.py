"""Where baselines are kept: one JSON file for each suite, data set and model."""

from dataclasses import dataclass
from pathlib import Path

from pytest_cleavage.core.files import SHIPPED


@dataclass(frozen=True)
class BaselineStore:
    rootdir: Path
    #: The only folder to look in, if the user named one.
    named: str | None = None
    #: False for a project's own model, which is not judged on the package's baselines.
    with_shipped: bool = True

    @property
    def folders(self) -> list[Path]:
        """The project's own, and then the package's."""
        own = self.rootdir / (self.named or "baselines")
        return [own, SHIPPED] if self.reads_shipped else [own]

    @property
    def reads_shipped(self) -> bool:
        return self.with_shipped and not self.named

    def own_path(self, suite: str, data: str, model: str) -> Path:
        """Where the baseline is written."""
        return self.folders[0] / suite / data / f"{model}.json"

    def find(self, suite: str, data: str, model: str) -> Path | None:
        # A dangling link is a baseline that cannot be read, not a reason to use the next.
        paths = (folder / suite / data / f"{model}.json" for folder in self.folders)
        return next((path for path in paths if path.exists() or path.is_symlink()), None)

    def models(self) -> set[str]:
        return {path.stem for folder in self.folders for path in folder.glob("*/*/*.json")}

    def show(self, path: Path) -> str:
        """A name for reports, which are shared: it does not say where the package is installed."""
        if path.is_relative_to(SHIPPED) and self.rootdir / "baselines" != SHIPPED:
            return f"pytest_cleavage/baselines/{path.relative_to(SHIPPED)}"
        return self.relative(path)

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.rootdir) if path.is_relative_to(self.rootdir) else path)
