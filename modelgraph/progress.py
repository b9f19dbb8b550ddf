"""How long jobs tell a listener where they are, without knowing about terminals."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Called with a job's title, the steps done, and the steps in all (None if unknown).
listener: ContextVar[Callable[[str, int, int | None], None]] = ContextVar("listener", default=lambda *_: None)


def track(items: Iterable[T], title: str, total: int | None) -> Iterator[T]:
    tell, done = listener.get(), 0
    tell(title, 0, total)
    try:
        for item in items:
            yield item
            done += 1
            tell(title, done, total)
    finally:
        tell(title, done, done)
