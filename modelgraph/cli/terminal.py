"""Messages and progress on stderr, tables on stdout."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from modelgraph import progress

MOST_FAILURES = 10
REDRAW_SECONDS = 0.1
SHORT_JOB = 20  # steps, of which each is drawn, since the next may be long in coming


def tell(message: str) -> None:
    print(message, file=sys.stderr)


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def tell_failures(failures: Mapping[str, str], prefix: str = "") -> None:
    for case, message in islice(failures.items(), MOST_FAILURES):
        tell(f'{prefix}case "{case}" failed: {message}')
    if len(failures) > MOST_FAILURES:
        tell(f"{prefix}{len(failures) - MOST_FAILURES} more failed.")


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
    """Shown only while a job runs, so that results are never printed across a bar.

    Drawn when a job reports, not by a thread: a process with threads cannot safely fork its workers.
    """

    def __init__(self) -> None:
        self.display: Any = None
        self.tasks: dict[str, Any] = {}
        self.drawn = 0.0

    def __call__(self, title: str, done: int, total: int | None) -> None:
        if done == total:
            if title in self.tasks:
                self.display.remove_task(self.tasks.pop(title))
                self.display.refresh()
            if not self.tasks:
                self.close()
            return
        if self.display is None:
            self._open()
        if title not in self.tasks:
            self.tasks[title] = self.display.add_task(title, total=total)
        self.display.update(self.tasks[title], completed=done)
        if (total or 0) <= SHORT_JOB or time.monotonic() - self.drawn > REDRAW_SECONDS:
            self.display.refresh()
            self.drawn = time.monotonic()

    def _open(self) -> None:
        from rich import console
        from rich import progress as bars

        self.display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(compact=True),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=600,
        )
        self.display.start()
        self.display.console.show_cursor()  # a killed run could not give it back

    def close(self) -> None:
        if self.display is not None:
            self.display.stop()
        self.display, self.tasks = None, {}


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def on_terminal() -> Iterator[None]:
    """Shows the package's log messages, and progress bars if someone is watching."""
    bars, notes, log = _Bars(), _Notes(), logging.getLogger("modelgraph")
    token = progress.listener.set(bars if sys.stderr.isatty() else lambda *_: None)
    level = log.level
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(notes)
        progress.listener.reset(token)
        bars.close()
