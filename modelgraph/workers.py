"""A stream of cases shared among processes. Part of a fit is Python, so threads would wait for each other."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from modelgraph.errors import InputError
from modelgraph.parallel import cores

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

FEW = 4  # cases, for which starting processes does not pay
DIED = "the process that worked on it died. It may have run out of memory."

_job: Any = None  # in a worker: the work, and what its items share


def in_processes(
    work: Callable[[S, T], R], shared: S, items: Sequence[T], lost: Callable[[T, Exception], R], jobs: int | None = None
) -> Generator[R, None, None]:
    """`work(shared, item)` for each item, as they finish. `lost` stands in for an item that kills its process."""
    jobs = min(jobs or cores(), len(items) - 1)
    if jobs < 2 or len(items) <= FEW:
        yield from (work(shared, item) for item in items)
        return
    waiting = deque(items)
    yield work(shared, waiting.popleft())  # so that kernels are compiled once, and forked workers have them loaded
    while waiting:
        suspects = []
        with _pool(jobs, work, shared) as submit:
            for item, future in as_finished(submit, waiting, 3 * jobs):
                if isinstance(future.exception(), BrokenExecutor):
                    suspects.append(item)
                else:
                    yield future.result()
        for item in suspects:  # one death breaks the whole pool, so each is tried alone
            with _pool(1, work, shared) as submit:
                future = submit(item)
                yield (
                    lost(item, InputError(DIED)) if isinstance(future.exception(), BrokenExecutor) else future.result()
                )


def as_finished(submit: Callable[[T], Future], waiting: deque[T], window: int) -> Iterator[tuple[T, Future]]:
    """Keeps at most `window` items under way, so that memory stays level. If the executor breaks, the rest wait."""
    running: dict[Future, T] = {}
    while True:
        while waiting and len(running) < window:
            try:
                future = submit(waiting[0])
            except BrokenExecutor:
                break
            running[future] = waiting.popleft()
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future


@contextmanager
def _pool(jobs: int, work: Callable[..., Any], shared: Any) -> Iterator[Callable[[Any], Future]]:
    # A forked worker starts at once and shares the model's memory, but another thread's locks would stay held in it.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start, (work, shared))
    try:
        yield lambda item: pool.submit(_run, item)
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[..., Any], shared: Any) -> None:
    global _job
    _job = work, shared
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent answers it
    logging.disable(logging.INFO)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(item: Any) -> Any:
    work, shared = _job
    return work(shared, item)
