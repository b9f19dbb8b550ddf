"""Messages and progress on stderr, tables on stdout."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from modelgraph import progress


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Plain aligned text that is never cut to the terminal's width. Columns after the text ones are numbers."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            c.ljust(w) if i < text_columns else c.rjust(w) for i, (c, w) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


class _Bars:
    """Shown only while a job runs, so that results are never printed across a bar."""

    def __init__(self) -> None:
        self.display: Any = None
        self.tasks: dict[str, Any] = {}

    def __call__(self, title: str, done: int, total: int | None) -> None:
        if done == total:
            if title in self.tasks:
                self.display.remove_task(self.tasks.pop(title))
            if not self.tasks:
                self.close()
            return
        if self.display is None:
            from rich import console
            from rich import progress as bars

            columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn()
            terminal = console.Console(stderr=True)
            self.display = bars.Progress(
                *columns, bars.TimeElapsedColumn(), console=terminal, transient=True, redirect_stdout=False
            )
            self.display.start()
        if title not in self.tasks:
            self.tasks[title] = self.display.add_task(title, total=total)
        self.display.update(self.tasks[title], completed=done)

    def close(self) -> None:
        if self.display is not None:
            self.display.stop()
        self.display, self.tasks = None, {}


@contextmanager
def progress_bars() -> Iterator[None]:
    bars = _Bars()
    token = progress.listener.set(bars if sys.stderr.isatty() else lambda *_: None)
    try:
        yield
    finally:
        progress.listener.reset(token)
        bars.close()
