"""In the model process: whether the framework can use the GPU that it was given, and why not."""

from __future__ import annotations

import ctypes
import importlib
import importlib.util
import re
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

#: In edges: where batches start on a GPU, and past which they are no quicker. For MACE-OMAT in
#: float64, an edge takes about 105 kB.
FIRST_BATCH_EDGES, MOST_BATCH_EDGES = 20_000, 400_000
#: Of a worker's share of the card, what one batch may take. The rest is for fragmentation, and
#: for a batch that is denser than any before it.
MEMORY_FRACTION = 0.5


def why_unusable(framework: str | None) -> str:
    """The cause and the cure, or nothing if the GPU can be used. A factory's may be any."""
    names = [framework] if framework else [n for n in _CHECKS if importlib.util.find_spec(n)]
    reasons = []
    for name in names:
        if not (why := _CHECKS[name](importlib.import_module(name))):
            return ""
        reasons.append(why)
    return "\n".join(reasons)


def is_in_use() -> bool:
    """Whether any library in this process has started to use the GPU."""
    flags, active = ctypes.c_uint(), ctypes.c_int()
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    return bool(active.value)


def _torch(torch: Any) -> str:
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        is_available = torch.cuda.is_available()
        if is_available and not _is_too_old(torch):
            return _torch_scatter(torch)
    version = getattr(torch, "__version__", "").partition("+")[0]
    built_for, driver = getattr(getattr(torch, "version", None), "cuda", None), _driver_version()
    if is_available:
        cause = f"is built for CUDA {built_for}, with no kernels for a card as old as this"
    elif not built_for:
        cause = "is built for the CPU alone"
    elif driver and int(driver.split(".")[0]) < int(built_for.split(".")[0]):
        cause = f"is built for CUDA {built_for}, and the driver has only CUDA {driver}"
    else:
        cause = f"cannot start CUDA ({said[0].message if said else 'it sees no GPU'})"
    if not driver and (complaint := " ".join(_nvidia_smi().split())):
        return f"torch {version} {cause}, and nvidia-smi says: {complaint[:300]}"
    # uv's own choice goes by the driver, whatever the card.
    backend = "cu126" if is_available or _predates_cuda_13() else "auto"
    install = _install(
        "--reinstall-package=torch", f"--torch-backend={backend}", f"torch=={version}"
    )
    return f"torch {version} {cause}. To install a build that fits, run\n  {install}"


def _is_too_old(torch: Any) -> bool:
    """PyTorch calls such a card available, and fails at the first kernel."""
    built = [int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list()]
    major, minor = torch.cuda.get_device_capability()
    return bool(10 * major + minor < min(built, default=0))


def _torch_scatter(torch: Any) -> str:
    if "torch_scatter" not in sys.modules or torch.ops.torch_scatter.cuda_version() >= 0:
        return ""
    install = _install("--reinstall", "--no-deps", "--no-cache", "--no-build-isolation")
    return (
        f"torch-scatter was built with no CUDA kernels. With the toolkit of CUDA "
        f"{torch.version.cuda} loaded, run\n  FORCE_CUDA=1 {install} torch-scatter"
    )


def _jax(jax: Any) -> str:
    if jax.default_backend() == "gpu":
        return ""
    extra = "cuda13" if _driver_version() >= "13" and not _predates_cuda_13() else "cuda12"
    return f"JAX has no CUDA plugin that works here. To add one, run\n  {_install(f'jax[{extra}]')}"


def _tensorflow(tensorflow: Any) -> str:
    if tensorflow.config.list_physical_devices("GPU"):
        return ""
    install = _install("tensorflow[and-cuda]")
    return f"TensorFlow finds no CUDA libraries that work here. To add them, run\n  {install}"


def _driver_version() -> str:
    found = re.search(r"CUDA (?:UMD )?Version: *(\d+\.\d+)", _nvidia_smi())
    return found[1] if found else ""


def _predates_cuda_13() -> bool:
    said = _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader")
    return any(float(each) < 7.5 for each in re.findall(r"^\d+\.\d$", said, re.M))


def _nvidia_smi(*arguments: str) -> str:
    with suppress(OSError):
        done = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True)
        return done.stdout + done.stderr
    return ""


def _install(*arguments: str) -> str:
    return shlex.join(["uv", "pip", "install", f"--python={sys.executable}", *arguments])


_CHECKS: dict[str, Callable[[Any], str]] = {"torch": _torch, "jax": _jax, "tensorflow": _tensorflow}
