"""An environment for each family, built once with uv and kept in the cache."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import uv

from pytest_cleavage.core import files
from pytest_cleavage.core.errors import CleavageError
from pytest_cleavage.models.catalogue import installed, registry
from pytest_cleavage.models.spec import Family, ModelSpec

_PRINT_TORCHS_CUDA = "import torch; print(torch.version.cuda)"


def isolated_python(spec: ModelSpec) -> str:
    """The interpreter of the environment for this model's family, which is built if need be."""
    if spec.family is None:
        raise CleavageError(
            f"--cleavage-isolate cannot tell what {spec.label} needs. Give it a table under "
            "[tool.cleavage.models] with its `family`, or with the `python` of its environment."
        )
    family = registry.families()[spec.family]
    folder = _folder(spec.family)
    with files.lock(folder.name):
        if built_python(spec.family) is None:
            slow = " It compiles C++, which takes minutes." if family.extensions else ""
            print(f"Building the {spec.family} environment in {folder}.{slow}", file=sys.stderr)
            files.writable_cache_dir("environments")
            shutil.rmtree(folder, ignore_errors=True)
            try:
                _build(family, folder)
            except subprocess.CalledProcessError as error:
                shutil.rmtree(folder, ignore_errors=True)
                reason = "\n".join(error.stdout.strip().splitlines()[-20:])
                raise CleavageError(
                    f"The {spec.family} environment could not be built. uv said:\n{reason}\n"
                    "Mend that, or name an environment of your own with --cleavage-python."
                ) from None
    return str(folder / "bin/python")


@functools.cache
def installed_in(python: str, root: Path) -> list[str]:
    """The families' modules that an interpreter has."""
    wanted = [family.module for family in registry.families().values()]
    command = [python, installed.__file__, *wanted]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CleavageError(f"{python} does not run as Python. {done.stderr.strip()[-200:]}")
    return done.stdout.split()


def built_python(family: str) -> str | None:
    """The interpreter of a family's environment, if that is whole and its Python is still there."""
    folder = _folder(family)
    python = folder / "bin/python"
    return str(python) if (folder / "complete").exists() and python.exists() else None


def _folder(name: str) -> Path:
    family = registry.families()[name]
    recipe = files.checksum([family.python, family.install_steps()])
    return files.cache_dir("environments") / f"{name}-{recipe[:12]}"


def _build(family: Family, folder: Path) -> None:
    _uv("venv", "--no-project", "--python", family.python, str(folder))
    python = str(folder / "bin/python")
    requirements, *extensions = family.install_steps()
    _uv("pip", "install", "--python", python, *requirements)
    for step in extensions:
        _uv("pip", "install", "--python", python, *step, **_cuda_variables(python))
    (folder / "complete").touch()


def _cuda_variables(python: str) -> dict[str, str]:
    """An extension's build leaves out its CUDA kernels if it sees no GPU, as on a login node."""
    home = os.environ.get("CUDA_HOME")
    if not (compiler := shutil.which("nvcc", path=f"{home}/bin" if home else None)):
        return {}
    toolkit, wanted = (
        subprocess.run(command, capture_output=True, text=True).stdout
        for command in ([compiler, "--version"], [python, "-c", _PRINT_TORCHS_CUDA])
    )
    if f"release {wanted.strip().partition('.')[0]}." not in toolkit:  # torch would refuse it.
        return {}
    variables = {"FORCE_CUDA": "1", "TORCH_CUDA_ARCH_LIST": "7.5 8.0 8.6 9.0+PTX"}
    return {name: os.environ.get(name, value) for name, value in variables.items()}


def _uv(*arguments: str, **variables: str) -> None:
    # The Python that runs the tests is taken if it fits.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    subprocess.run(
        [uv.find_uv_bin(), *arguments],
        cwd="/",  # Away from the pins of the repository under test.
        env=os.environ | variables | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=True,
    )
