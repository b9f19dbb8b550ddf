"""A stream of cases shared among processes. Part of a fit is Python, so threads would wait for each other."""

import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from modelgraph.errors import InputError
from modelgraph.parallel.threads import cores, serial_blas, thread_map
from modelgraph.progress import track

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

FEW = 4  # cases, for which starting processes does not pay
WORTH_SPAWNING = 10  # seconds of work, where each process must start Python and load the model anew
IDLE_SECONDS = 2
DIED = "the process that worked on it died. It may have run out of memory."

_job: Any = None  # in a worker: the work, and what its items share


def in_processes(
    work: Callable[[S, T], R], shared: S, items: Sequence[T], lost: Callable[[T, Exception], R], jobs: int | None = None
) -> Generator[R, None, None]:
    """`work(shared, item)` for each item, as they finish. `lost` stands in for an item that kills its process."""
    waiting, quickest = deque(items), math.inf
    alone = (jobs or cores()) < 2 or len(items) <= FEW
    # The first item is done here, so that kernels are compiled once and forked workers have them loaded.
    while waiting:
        started = time.perf_counter()
        result = work(shared, waiting.popleft())
        quickest = min(quickest, time.perf_counter() - started)
        yield result
        is_long = len(items) - len(waiting) > 1 and quickest * len(waiting) > WORTH_SPAWNING
        if not alone and (jobs or _can_fork() or is_long):
            break
    jobs = min(jobs or cores(), len(waiting))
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


def fit_map(work: Callable[[T], R], items: Sequence[T], title: str) -> list[R]:
    """`thread_map` for work that is partly Python: in processes, where they can be forked and so share its memory."""
    if not _can_fork():
        return thread_map(work, items, title)

    def lost(_: int, error: Exception) -> tuple[int, R]:
        raise error

    stream = in_processes(lambda _, index: (index, work(items[index])), None, range(len(items)), lost)
    with serial_blas(), closing(stream):
        found = dict(track(stream, title, len(items)))
    return [found[index] for index in range(len(items))]


def as_finished(
    submit: Callable[[T], Future], waiting: deque[T], window: int, idle: Callable[[], None] = lambda: None
) -> Iterator[tuple[T, Future]]:
    """Keeps at most `window` items under way, so that memory stays level. If the executor breaks, the rest wait.

    `idle` is called whenever nothing has finished for a while.
    """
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
        if not (done := wait(running, IDLE_SECONDS, FIRST_COMPLETED).done):
            idle()
        for future in done:
            yield running.pop(future), future


def _can_fork() -> bool:
    """A forked worker starts at once and shares the model's memory, but another thread's locks stay held in it."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def _pool(jobs: int, work: Callable[..., Any], shared: Any) -> Iterator[Callable[[Any], Future]]:
    context = multiprocessing.get_context("fork" if _can_fork() else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start, (work, shared))
    try:
        greetings = [pool.submit(int) for _ in range(jobs)]
        if greetings[0].exception():
            raise InputError(
                'worker processes cannot start. Guard the script with `if __name__ == "__main__":`, or use one job.'
            )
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
