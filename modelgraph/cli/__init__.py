"""The `modelgraph` command: arguments, progress and exit status."""

import pkgutil
import sys
from importlib import import_module

import typer

from modelgraph.cli import commands
from modelgraph.cli.terminal import progress_bars, tell
from modelgraph.errors import InputError


def application() -> typer.Typer:
    """Each module in `commands` is one command, and imports what is heavy only when it runs."""
    app = typer.Typer(
        help="Connected statistical shape and appearance models, declared in YAML.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    try:
        with progress_bars():
            application()(arguments, prog_name="modelgraph")
    except InputError as error:
        tell(str(error))
        sys.exit(2)
