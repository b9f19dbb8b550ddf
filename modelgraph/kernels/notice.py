"""Says why the first run after an install is slow."""

import logging
from typing import Any

from numba.core import event


class _Notice(event.Listener):
    told = False

    def on_start(self, _: Any) -> None:
        if not self.told:
            self.told = True
            logging.getLogger(__name__).info("Compiling kernels for this machine. Later runs reuse them.")

    def on_end(self, _: Any) -> None:
        pass


NOTICE = _Notice()


def announce_compiling() -> None:
    """numba sends this event only for what its disk cache lacks."""
    event.register("numba:compile", NOTICE)
