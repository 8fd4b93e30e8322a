"""Assign GPUs and CPU threads to workers, without loading any framework."""

import functools
import itertools
import os
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pytest_cleavage.core.errors import CleavageError

#: "I/N": this worker's place among the N on its machine. A replacement inherits it.
SLOT = "PYTEST_CLEAVAGE_SLOT"


class Device(NamedTuple):
    name: str = "cpu"  # as this process's PyTorch would call it
    visible: str = ""  # its entry of CUDA_VISIBLE_DEVICES
    model: str = "cpu"  # such as "NVIDIA H100"
    #: Of its memory, the share that is this worker's.
    share: float = 1.0


@functools.cache
def visible_gpus() -> list[Device]:
    try:
        done = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True)
    except OSError:
        return _unlisted("")
    if done.returncode:
        return _unlisted("" if "No devices" in done.stdout else "0")
    listing = done.stdout
    present = re.findall(r"^\s*(?:GPU (\d+): |(?=MIG))(.*?)\s*\(UUID: ([\w/-]+)\)", listing, re.M)

    def model(entry: str) -> str | None:
        for index, name, uuid in present:
            if entry and (entry == index or (not entry.isdigit() and uuid.startswith(entry))):
                return " ".join(name.partition("Device")[0].split())
        return None

    # A card that is cut into MIG slices can be used only through them, by their UUIDs.
    is_cut = [bool(index) and not below for (index, *_), (below, *_) in itertools.pairwise(present)]
    whole = zip(present, [*is_cut, False], strict=False)
    everything = ",".join(index or uuid for (index, _, uuid), cut in whole if not cut)
    entries = [e.strip() for e in os.environ.get("CUDA_VISIBLE_DEVICES", everything).split(",")]
    usable = itertools.takewhile(model, entries)  # CUDA, too, stops at the first bad entry.
    return [Device(f"cuda:{i}", entry, model(entry) or "") for i, entry in enumerate(usable)]


def _unlisted(default: str) -> list[Device]:
    """With no list of the cards, the framework will find out if they work, and say why not."""
    entries = [e.strip() for e in os.environ.get("CUDA_VISIBLE_DEVICES", default).split(",")]
    usable = itertools.takewhile(re.compile(r"\d+$|GPU-|MIG-").match, entries)
    return [Device(f"cuda:{i}", entry, "GPU") for i, entry in enumerate(usable)]


def choose(request: str) -> list[Device]:
    """The devices of this machine that --cleavage-device means."""
    names = [name.strip() for name in request.lower().split(",")]
    if names == ["cpu"]:
        return [Device()]
    if names == ["auto"]:
        return visible_gpus() or [Device()]
    gpus = {gpu.name: gpu for gpu in visible_gpus()}
    if names == ["cuda"]:
        names = list(gpus) or ["cuda:0"]
    for name in names:
        if not re.fullmatch(r"cuda:\d+", name):
            raise CleavageError(
                f"--cleavage-device={request} must be auto, cpu, cuda or a list like cuda:0,cuda:2."
            )
        if name not in gpus:
            seen = f"only {', '.join(gpus)}" if gpus else "no GPU"
            raise CleavageError(f"{name} was asked for, but this machine shows {seen}.")
    return [gpus[name] for name in names]


def count_gpus(request: str) -> int:
    try:
        return sum(bool(device.visible) for device in choose(request))
    except CleavageError:
        return 0  # It is reported when the run is configured.


def assign_slots(specs: Sequence[Any]) -> None:
    """Number xdist's workers on each machine."""
    hosts = [spec.ssh or (spec.socket or "").rpartition(":")[0] or spec.via for spec in specs]
    totals, assigned = Counter(hosts), Counter[str]()
    for spec, host in zip(specs, hosts, strict=True):
        spec.env[SLOT] = f"{assigned[host]}/{totals[host]}"
        assigned[host] += 1


def share(request: str, distributed: bool) -> tuple[Device, int]:
    """This process's device and number of threads."""
    import joblib  # Slow to import, and `-n auto` needs only the rest of this module.

    place, workers = map(int, (os.environ.get(SLOT, "0/1") if distributed else "0/1").split("/"))
    threads = max(joblib.cpu_count(only_physical_cores=True) // workers, 1)
    if (most := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(most):
        threads = min(threads, int(most))
    devices = choose(request)
    sharers = len(range(place % len(devices), workers, len(devices)))
    return devices[place % len(devices)]._replace(share=1 / sharers), threads
