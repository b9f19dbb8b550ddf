"""Work shared among threads. The kernels release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from modelgraph.progress import track

T = TypeVar("T")
R = TypeVar("R")

_lock = Lock()
_limits: list = []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  The controller sees only libraries that are already loaded.

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, so that it does not fight ours. The last thread to leave restores it."""
    with _lock:
        _limits.append(_limits[0] if _limits else _libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def thread_map(work: Callable[[T], R], items: Iterable[T], title: str | None = None) -> list[R]:
    """`[work(item) for item in items]` on every core, with progress if it has a title."""
    items = list(items)
    with serial_blas(), ThreadPoolExecutor(cores()) as pool:
        results = pool.map(work, items)
        return list(track(results, title, len(items)) if title else results)
