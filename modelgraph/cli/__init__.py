"""The `modelgraph` command: arguments, progress and exit status."""

import atexit
import errno
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from modelgraph.cli import commands
from modelgraph.cli.terminal import on_terminal, tell
from modelgraph.errors import InputError

WRONG_INPUT = 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import distributions

        installed = next(iter(distributions(name="modelgraph")), None)
        print("modelgraph", installed.version if installed else "(not installed)")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Connected statistical shape and appearance models, declared in YAML."""


def _with_exit_status(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with on_terminal():
                try:
                    command(**arguments)
                finally:
                    sys.stdout.flush()
        except InputError as error:
            tell(str(error))
            raise typer.Exit(WRONG_INPUT) from None
        except KeyboardInterrupt:
            tell("Interrupted.")
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            _drop_output()
            raise typer.Exit(PIPE_CLOSED) from None

    return run


def _drop_output() -> None:
    """Python flushes again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def application() -> typer.Typer:
    """Each module in `commands` is one command, and imports what is heavy only when it runs."""
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(_with_exit_status(import_module(f"{commands.__name__}.{module.name}").command))
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None and sys.getfilesystemencoding() == "ascii":
        # Names in tables are UTF-8, and must meet the same names of files. Python can only start in that mode.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # Collections over all that numba imports, on the way and at the end, would take a fifth of a short run.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we share out the work ourselves, and its idle threads spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # as our files are, whatever the locale
    try:
        application()(arguments, prog_name="modelgraph")
    except OSError as error:
        if error.errno not in _FULL:
            raise
        with suppress(OSError):  # the messages may go to the same disk
            tell(f"{error.filename or 'the output'}: cannot be written: {error.strerror}.")
        _drop_output()
        sys.exit(WRONG_INPUT)
