"""The long loops of a conversion: shown with a bar, and spread over the cores where it pays."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")
#: Below this many tasks, starting processes costs more than it saves.
FEWEST_FOR_POOL = 500


def shown(items: Iterable[T], doing: str, total: int | None = None) -> Iterable[T]:
    return tqdm(items, desc=doing, total=total, delay=3, mininterval=2, leave=False)


def spread(function: Callable[..., T], tasks: Sequence[Sequence[Any]], doing: str) -> Iterable[T]:
    """`function(*task)` for each task, in order."""
    if len(tasks) < FEWEST_FOR_POOL:
        return shown((function(*task) for task in tasks), doing, len(tasks))
    from joblib import Parallel, delayed

    pool = Parallel(n_jobs=-1, return_as="generator", idle_worker_timeout=5)
    return shown(pool(delayed(function)(*task) for task in tasks), doing, len(tasks))
