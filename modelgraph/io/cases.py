"""Finding cases by pattern, and reading lists of them."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.image_files import case_name, is_image
from modelgraph.io.table import CASE_COLUMNS, TITLE_ROWS, folded, heading, read_table
from modelgraph.io.text import read_text

_NODE_COLUMNS = ("node", "nodes")


def find_cases(pattern: str) -> dict[str, Path]:
    """The file of each case that a pattern with `{case}` matches, sorted by case. Hidden files are left out.

    The extension may be in any letter case, and `.*` in its place takes every kind of image.
    """
    pattern = str(Path(pattern))
    extension = found[0] if (found := re.search(r"(\.\w+)+$|\.\*$", pattern)) else ""
    first, *rest = pattern.removesuffix(extension).split("{case}")
    matcher = re.compile(re.escape(first) + "(?P<case>.+)" + "(?P=case)".join(map(re.escape, rest)))
    cases: dict[str, Path] = {}
    faults = []
    for name in sorted(glob.iglob("*".join(map(glob.escape, [first, *rest])) + "*" * bool(extension))):
        path = Path(name)
        if extension == ".*":
            stem = str(path.with_name(case_name(path))) if is_image(path) else ""
        else:
            stem = name[: len(name) - len(extension)] if name.lower().endswith(extension.lower()) else ""
        if (match := matcher.fullmatch(stem)) and cases.setdefault(match[1], path) != path:
            faults.append(f'case "{match[1]}": both {cases[match[1]]} and {path} match. Keep one.')
    refuse(faults)
    return dict(sorted(cases.items()))


def loosely(case: str) -> str:
    """What stays of a name when a folder or an extension is added, or a spreadsheet drops its leading zeros."""
    name = folded(case_name(Path(case.replace("\\", "/"))))
    return name.lstrip("0") if name.isdecimal() else name


def suggest_case(case: str, known: Iterable[str]) -> str:
    known = list(known)
    return next((f' Did you mean "{one}"?' for one in known if loosely(one) == loosely(case)), "") or suggest(
        case, known[:2000]
    )


def read_case_list(path: Path) -> list[str]:
    """One name a line, or a table with a column `case`. Each name is given once, in the file's order."""
    text = read_text(path)
    lines = [line.strip().rstrip(",;").strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not re.match(r"#(\s|#|$)", line)]
    if any(_names_cases(list(map(heading, re.split("[,;\t|]", line)))) for line in lines[:TITLE_ROWS]):
        table = read_table(path, _names_cases, text)
        cases = table.filled(table.column(*CASE_COLUMNS, "cases"), "case")
    else:
        cases = [re.sub(r'^"(.*)"$', r"\1", re.sub(r"\s+#\s.*", "", line)) for line in lines]
    if not cases:
        raise InputError(f"{path}: lists no case. Write one name a line.")
    return list(dict.fromkeys(cases))


def _names_cases(header: list[str]) -> bool:
    return not {*CASE_COLUMNS, "cases"}.isdisjoint(header)


def read_exclusions(path: Path) -> dict[str, list[str]]:
    """For each case, the nodes that it does not show: rows of `case,node`, with or without that header."""
    table = read_table(path, lambda header: _names_cases(header) and not set(_NODE_COLUMNS).isdisjoint(header))
    if not table.header and table.rows and table.width != 2:
        raise InputError(table.fault(0, "expected rows of case,node. With more columns, add a header that names them."))
    case, node = (table.column(*CASE_COLUMNS, "cases"), table.column(*_NODE_COLUMNS)) if table.header else (0, 1)
    excluded: dict[str, list[str]] = {}
    for name, part in dict.fromkeys(zip(table.filled(case, "case"), table.filled(node, "node"), strict=True)):
        excluded.setdefault(name, []).append(part)
    return excluded
