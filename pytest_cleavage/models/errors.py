"""The ways in which a model fails. They cross from the model's process as they are."""

from __future__ import annotations

import re
import sys
import traceback

from pytest_cleavage.core.errors import CleavageError, printable

# Frameworks raise RuntimeError for these, so only their wording tells. PyTorch, Warp, XLA, cuBLAS
# and Python each have their own.
_OUT_OF_MEMORY = re.compile(
    r"out.?of.?memory|failed to allocate|can't allocate memory|resource_?exhausted"
    r"|alloc_failed|bad_alloc|memoryerror",
    re.IGNORECASE,
)
_DEVICE_FAULT = re.compile(
    r"CUDA (driver )?error|CUDA_ERROR_(?!OUT_OF)|CU(BLAS|DNN)_STATUS_(?!ALLOC)|device-side assert"
)


class MissingPackage(CleavageError):
    """The model's package is absent or does not fit. The message has the install command."""


class WrongFile(CleavageError):
    """A checkpoint is of the wrong kind. The message ends the sentence "The file is …"."""


class ModelError(Exception):
    """The model gave no answer to a request."""

    #: Whether every later call in the same process would fail too.
    needs_restart = False


class OutOfMemory(ModelError):
    """A smaller batch may fit."""


class ModelStopped(ModelError):
    """The process crashed, or was stopped for not answering."""


def classify(error: Exception) -> ModelError:
    """What a model raised, as one of the errors above."""
    text = str(error) if isinstance(error, CleavageError) else f"{type(error).__name__}: {error}"
    if "busy or unavailable" in text:
        text += (
            "\nThe GPU takes one process at a time (exclusive-process mode), or another job has "
            "it. Run one worker for each GPU, with -n auto"
        )
    classified = (OutOfMemory if _OUT_OF_MEMORY.search(text) else ModelError)(printable(text))
    classified.needs_restart = bool(_DEVICE_FAULT.search(text))
    return classified


def one_line(message: str) -> str:
    """TorchScript puts the cause after a long traceback, so the last line is kept too."""
    lines = message.strip().splitlines()
    return (lines[0] if len(lines) == 1 else f"{lines[0]} ... {lines[-1]}")[:400]


def print_traceback() -> None:
    print(printable(traceback.format_exc()), file=sys.stderr)
