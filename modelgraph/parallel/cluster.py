"""A stream of work on Dask's distributed scheduler."""

import logging
import pickle
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

from modelgraph.errors import InputError, require
from modelgraph.parallel.processes import DIED, R, S, T, as_finished

CONNECT_SECONDS = 10
LEAST_WINDOW = 64  # items under way, so that workers that join later find something to do


class Parcel:
    """What all items share. It travels as bytes, and each worker opens it once."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed

    @cached_property
    def content(self) -> Any:
        return pickle.loads(self.packed)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.packed,)

    def __sizeof__(self) -> int:
        return len(self.packed)


class _Interrupted(Exception):
    """An item had been started before, on a worker that died."""


class _Watch:
    """Says so when the scheduler is found with no workers, and not again until some work has been done."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address, self.told = client, address, False

    def __call__(self, when: str = "left") -> None:
        if not self.told and not self.client.nthreads():
            logging.getLogger(__name__).warning(
                f"The scheduler at {self.address} has no workers {when}. Waiting for some."
            )
            self.told = True


def on_cluster(
    work: Callable[[S, T], R], shared: S, items: Sequence[T], lost: Callable[[T, Exception], R], address: str
) -> Generator[R, None, None]:
    """`work(shared, item)` for each item, as they finish. `lost` stands in for one that kills its worker."""
    distributed = require("distributed", "cluster")
    with _connected(distributed, address) as client:
        watch = _Watch(client, address)
        watch("yet")
        # As a task, unlike scattered data, the scheduler can make it again after the workers that had it have died.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            parcel = client.submit(Parcel, pickle.dumps(shared, pickle.HIGHEST_PROTOCOL), pure=False)
        executor: Executor = client.get_executor(pure=False)

        def submit(item: T) -> Any:
            # Packed, as Dask would look inside the item for tasks and for the names of other tasks.
            return executor.submit(_run, work, parcel, pickle.dumps(item), uuid.uuid4().hex)

        try:
            waiting = deque(items)
            # All that a dead worker held is under suspicion, so at the end each of those is tried alone.
            for window in (max(LEAST_WINDOW, 3 * sum(client.nthreads().values())), 1):
                suspects: deque[T] = deque()
                for item, future in as_finished(submit, waiting, window, watch):
                    watch.told = False
                    if not isinstance(future.exception(), _Interrupted | distributed.KilledWorker):
                        yield future.result()
                    elif window > 1:
                        suspects.append(item)
                    else:
                        yield lost(item, InputError(DIED))
                waiting = suspects
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"--scheduler {address}: the cluster stopped with {error!r}. "
                "Check that it is running, and that its workers have this version of modelgraph."
            ) from error


@contextmanager
def _connected(distributed: Any, address: str) -> Iterator[Any]:
    # Dask logs tracebacks for a lost connection, which we report in a line.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL):
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: cannot connect: {error}") from error
        with closing(client):
            yield client


def _run(work: Callable[..., Any], parcel: Parcel, item: bytes, name: str) -> Any:
    """Runs once, as Dask would hand an item that kills its worker to one worker after another."""
    from distributed import Event

    started = Event(name)
    try:
        if started.is_set():
            raise _Interrupted
        started.set()
        return work(parcel.content, pickle.loads(item))
    finally:
        started.clear()
