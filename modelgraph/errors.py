"""Faults in what the user gave us, as opposed to bugs."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(Exception):
    """One or more faults, each a line that names the place and the cause."""

    def __str__(self) -> str:
        return "\n".join(self.faults)

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(self.args))


def refuse(faults: Iterable[str]) -> None:
    """Raise all the faults together, if there are any."""
    if found := list(faults):
        raise InputError(*found)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, else the choices if they are few."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f' Did you mean "{by_lower[close[0]]}"?'
    return f" Choose from: {', '.join(by_lower.values())}." if 0 < len(by_lower) <= 16 else ""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'this needs {module}. In the modelgraph folder, run: pip install ".[{extra}]"') from error
