"""A gate on the surface energetics of machine-learning interatomic potentials.

The names below are loaded on first use, since every pytest run imports this package.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_cleavage.api import Result, check_calculator, compare, evaluate
    from pytest_cleavage.core.errors import CleavageError
    from pytest_cleavage.core.finding import Finding
    from pytest_cleavage.results.verdict import Verdict

__version__ = "0.3.0"
__all__ = [
    "CleavageError",
    "Finding",
    "Result",
    "Verdict",
    "check_calculator",
    "compare",
    "evaluate",
]
_MODULES = {"CleavageError": "core.errors", "Finding": "core.finding", "Verdict": "results.verdict"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
