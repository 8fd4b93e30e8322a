"""The backend that runs a model in a child process, and restarts it after a crash or a hang."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

from pytest_cleavage.core import files
from pytest_cleavage.core.batch import Batch
from pytest_cleavage.core.errors import CleavageError, printable
from pytest_cleavage.models.backend import T
from pytest_cleavage.models.catalogue import registry
from pytest_cleavage.models.errors import ModelError, ModelStopped
from pytest_cleavage.models.process.messages import Call, Compute, Import, Load, Working
from pytest_cleavage.models.spec import ModelInfo, ModelSpec
from pytest_cleavage.models.task import Output, Task

# glibc otherwise returns each large tensor to the kernel, and faults it in again for the next.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}
# OpenMP's threads otherwise spin for long as they wait, which is 30 times slower on a busy
# machine. With no spin at all, an idle machine gains nothing from a second thread.
_OPENMP = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "1000"}
_GPU = {
    # JAX and TensorFlow otherwise take the whole card, which workers may share.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    # CUDA otherwise numbers the cards by their speed, and nvidia-smi by their place.
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
}
#: The same in all the workers of one pytest run.
_RUN = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
_THREADS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",
    "TF_NUM_INTRAOP_THREADS",
)


@dataclass(frozen=True)
class Placement:
    """Where and how a model process runs."""

    device: str = "cpu"  # or "cuda", or "auto" for a GPU that the framework may not see
    gpu: str = ""  # its entry of CUDA_VISIBLE_DEVICES
    #: Of that GPU's memory, the share that is this process's.
    gpu_share: float = 1.0
    threads: int = 1
    timeout: float | None = None
    search_path: Sequence[str] = ()
    #: Takes what the loader prints about a download, where the process's own output is hidden.
    show: Callable[[str], None] | None = None
    #: Whether to hide that output here. Under pytest, its capture does.
    quiet: bool = False


class _Child(NamedTuple):
    process: subprocess.Popen[bytes]
    connection: Connection
    guard: subprocess.Popen[bytes]


class ChildBackend:
    def __init__(self, spec: ModelSpec, placement: Placement) -> None:
        """Load the model, or raise CleavageError with the reason."""
        self.spec = spec
        self.placement = placement
        self._child: _Child | None = None
        self.info = self._start()

    def run(
        self, task: Task, batch: Batch, fast: bool = False, upcoming: Batch | None = None
    ) -> Output:
        return self._ask_model(Compute(task, batch, fast, upcoming))

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        return self._ask_model(Call(function, arguments))

    def _ask_model(self, request: object) -> Any:
        if self._child is None and self._start().provenance != self.info.provenance:
            self.close()
            raise CleavageError(f"The weights of {self.spec.label} changed during the run.")
        return self._ask(request, self.placement.timeout)

    def switch_to(self, spec: ModelSpec) -> bool:
        """Load other weights in the living process, if that is safe. Raises as `__init__` does."""
        if not (spec.can_replace(self.spec) and registry.families()[spec.family or ""].reloads):
            return False
        self.spec = spec
        self.info = self._start()
        return True

    def close(self) -> None:
        if self._child is not None:
            (process, connection, guard), self._child = self._child, None
            guard.kill()
            guard.communicate()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            connection.close()

    def _start(self) -> ModelInfo:
        timeout = self.placement.timeout and max(10 * self.placement.timeout, 30)
        spec, families, placement = self.spec, registry.families(), self.placement
        try:
            if self._child is None:
                self._spawn()
                self._ask(Import(spec, families), timeout)
            with _first_load_alone(spec):
                return self._ask(
                    Load(spec, families, placement.device, placement.gpu_share), timeout
                )
        except (CleavageError, ModelError, OSError) as error:
            self.close()
            raise CleavageError(registry.explain_failed_load(self.spec, error)) from None

    def _spawn(self) -> None:
        ours, theirs = Pipe()
        server = Path(__file__).with_name("server.py")
        arguments = [str(server), str(theirs.fileno())]
        jax = {}
        if os.access(compiled := files.cache_dir("jax"), os.W_OK):
            # Keyed by the compiled program, so changed code is compiled again.
            jax["JAX_COMPILATION_CACHE_DIR"] = str(compiled)
            jax["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        environment = {**_MALLOC, **_OPENMP, **_GPU, **jax, **os.environ}
        environment |= dict.fromkeys(_THREADS, str(self.placement.threads))
        environment |= {"CUDA_VISIBLE_DEVICES": self.placement.gpu, "PYTHONUNBUFFERED": "1"}
        with theirs:
            process = subprocess.Popen(
                [self.spec.python or sys.executable, *arguments, *self.placement.search_path],
                stdin=subprocess.DEVNULL,
                stdout=(output := subprocess.DEVNULL if self.placement.quiet else None),
                stderr=output,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        # Its input ends when this process does, however that dies. It then ends the model and
        # all that the model started, which a model that hangs could not do for itself.
        guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -9 -{process.pid} 2>/dev/null"],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self._child = _Child(process, ours, guard)

    def _ask(self, request: object, timeout: float | None) -> Any:
        assert self._child is not None
        process, connection, _ = self._child
        try:
            connection.send(request)
            while isinstance(reply := _receive(self._child, timeout), Working):
                if reply.line and self.placement.show:
                    self.placement.show(printable(f"{self.spec.label}: {reply.line}"))
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            self.close()
            raise ModelStopped(f"the model process died ({_cause(process.returncode)})") from None
        except BaseException:
            self.close()  # Its late answer would be taken for the next request's.
            raise
        if not isinstance(reply, Exception):
            return reply
        if isinstance(reply, ModelError) and reply.needs_restart:
            self.close()
        raise reply


def _receive(child: _Child, timeout: float | None) -> Any:
    start = time.monotonic()
    while not child.connection.poll(0.1):
        if child.process.poll() is not None and not child.connection.poll():
            raise EOFError  # A process that the model forked still holds the pipe.
        if timeout and time.monotonic() - start > timeout:
            raise ModelStopped(f"no answer in {timeout:g} s")
    return child.connection.recv()


@contextmanager
def _first_load_alone(spec: ModelSpec) -> Iterator[None]:
    """The makers' loaders download with no lock, and their cache may have gone since any run."""
    if Path(spec.checkpoint or "").is_absolute():
        yield
        return
    key = files.checksum([spec.family, spec.factory, spec.checkpoint, spec.python])
    loaded_in = files.cache_dir("loaded") / key
    with ExitStack() as stack:
        stack.enter_context(files.lock(spec.family or key))
        if loaded_in.exists() and loaded_in.read_bytes() == _RUN.encode():
            stack.close()
        yield
        with suppress(OSError):
            loaded_in.write_bytes(_RUN.encode())


def _cause(code: int) -> str:
    return f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
