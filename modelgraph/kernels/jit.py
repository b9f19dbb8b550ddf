"""The one way that kernels are compiled."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher

F = TypeVar("F", bound=Callable[..., Any])

_FOUNDATIONS = (__file__, str(Path(__file__).with_name("lanes.py")))


class _Notice(event.Listener):
    """Says why the first run after an install is slow."""

    told = False

    def on_start(self, _: Any) -> None:
        if not self.told:
            self.told = True
            logging.getLogger(__name__).info("Compiling kernels for this machine. Later runs reuse them.")

    def on_end(self, _: Any) -> None:
        pass


NOTICE = _Notice()
event.register("numba:compile", NOTICE)  # which is sent only for what the disk cache lacks


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def inlined(function: F) -> F:
    """A kernel that is always copied into its callers, for the body of a hot loop."""
    return kernel(function, forceinline=True)


def kernel(function: F, **options: bool) -> F:
    """Compile on first use and cache on disk.

    numba notices edits only to a function's own file. It names cache files after the function, so the name
    takes in a digest of the files of imported kernels, whose own names do the same.
    """
    own = inspect.getfile(function)
    imported = [value.py_func for value in function.__globals__.values() if isinstance(value, Dispatcher)]
    marks = sorted(_digest(inspect.getfile(f)) + f.__qualname__ for f in imported if inspect.getfile(f) != own)
    function.__qualname__ += (
        "_" + hashlib.sha256("".join([*map(_digest, _FOUNDATIONS), *marks]).encode()).hexdigest()[:8]
    )
    jit = numba.njit(  # type: ignore[call-overload]
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "arcp", "nsz"},  # NaN and infinity keep their meaning
        _nrt=False,  # no reference counting, and an allocation is a compile error
        no_cfunc_wrapper=True,
        **options,
    )
    compiled = jit(function)
    with suppress(RuntimeError):  # with no writable folder at all, each run compiles anew
        compiled.enable_caching()
    return cast(F, compiled)
