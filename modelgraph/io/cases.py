"""Finding cases by pattern, and reading lists of them."""

import glob
import re
from pathlib import Path

from modelgraph.errors import InputError


def find_cases(pattern: str) -> dict[str, Path]:
    """The file of each case that a pattern with `{case}` matches, sorted by case."""
    first, *rest = str(Path(pattern)).split("{case}")
    matcher = re.compile(re.escape(first) + "(.+)" + r"\1".join(map(re.escape, rest)))
    paths = glob.iglob("*".join(map(glob.escape, [first, *rest])))
    return dict(sorted((match[1], Path(path)) for path in paths if (match := matcher.fullmatch(path))))


def read_case_list(path: Path) -> list[str]:
    """One name a line."""
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a list of cases: {error}") from error
