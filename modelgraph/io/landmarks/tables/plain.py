"""Tables of no particular tool, and what their columns must be where no header names them."""

import re
from dataclasses import replace

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases
from modelgraph.io.landmarks.tables.columns import is_long, names_coordinates
from modelgraph.io.landmarks.tables.layouts import read_long, read_wide, whole
from modelgraph.io.table import NotATable, Table, number, read_table

_COUNT = re.compile(r"(?i)\s*(?:version 1\.0\s+)?(\d+)[ \t]*(?=[\r\n])")
_CLASSES = re.compile(r"(?:[\r\n]\s*-?\d+[ \t]*(?=[\r\n]|$)){2,}\s*$")


def read_plain(file: LandmarkFile) -> Cases:
    """A file for all cases must name them. Otherwise it need not, and the one case is ""."""
    table = file.table
    if "source" in table.header and file.source in (sources := table.texts(table.column("source"))):
        table = table.only(name == file.source for name in sources)
    return _read(table, file)


def read_list(file: LandmarkFile) -> Cases | None:
    """Rows of points under their count, or over lines of one class each, as in ISBI's cephalometric challenge."""
    text = file.text
    if stated := _COUNT.match(text):
        text = re.sub(r"\S", "", stated[0]) + text[stated.end() :]  # so that lines keep their numbers
    elif classes := _CLASSES.search(text, len(text) - 100):
        text = text[: classes.start()]
    else:
        return None
    table = read_table(file.path, names_coordinates, text)
    if stated and int(stated[1]) != len(table.rows):
        raise NotATable(f"{file.path}: has {len(table.rows)} rows, but starts with the count {stated[1]}.")
    return _read(table, file)


def _read(table: Table, file: LandmarkFile) -> Cases:
    if table.rows and not table.header:
        table = _without_numbered_header(table)
    if not table.rows:
        raise InputError(f"{table.path}: is empty, so it holds no landmarks.")
    if not table.header:
        table = replace(table, header=_supposed_header(table, file.many, file.dimension))
    return read_long(table, file.many) if is_long(table.header) else read_wide(table, file.many)


def _without_numbered_header(table: Table) -> Table:
    """Headings that only count the columns: 0,1 from pandas, V1,V2 from R, RawCoord1,RawCoord2 from MorphoJ."""
    first = [cell.strip() for cell in table.rows[0]]
    if not (last := re.fullmatch(r"(\D*)([1-9]\d{0,6})", first[-1])):
        return table
    counted = [f"{last[1]}{place}" for place in range(bool(last[1]), min(int(last[2]), len(first)) + 1)]
    lead = len(first) - len(counted)
    if len(counted) < 2 or first[lead:] != counted or any(map(whole, first[:lead])) or "0" in first[:lead]:
        return table
    if not lead and not last[1] and all(whole(cell.strip(" -")) is not None for row in table.rows for cell in row):
        message = f'"{",".join(first[:3])}" may be a point, or the header that pandas writes. Put x,y above the points.'
        raise InputError(table.fault(0, message))
    rows = [[*row[: min(lead, 1)], *row[lead:]] for row in table.rows[1:]]
    return replace(table, lines=table.lines[1:], rows=rows)


def _supposed_header(table: Table, many: bool, dimension: int | None) -> list[str]:
    """Where the columns can mean only one thing."""
    first, width = table.texts(0), table.width
    if width < 2 or all(number(cell) is None for cell in table.rows[0][-2:]):
        raise NotATable(table.fault(0, "no header names the coordinates, as x,y or as x0,y0,x1,y1,… do."))
    if many and any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e.*)?", cell) for cell in first):
        raise InputError(f"{table.path}: no column names the cases. For a file for each, put {{case}} in the pattern.")
    if len(set(first)) == len(first) if many else (len(first) == 1 and width > 3):
        lead = ["case"] * (many or number(first[0]) is None)
        count = width - len(lead)
        if len(fits := [d for d in ([dimension] if dimension else (2, 3)) if count and count % d == 0]) == 1:
            return lead + [f"{axis}{index}" for index in range(count // fits[0]) for axis in "xyz"[: fits[0]]]
        meaning = "may be 2D or 3D points" if fits else "do not make whole points"
        advice = "Add a header: case,x0,y0,x1,y1,…" + " Or set `axes: [x, y]` or `[x, y, z]`." * bool(fits)
        raise InputError(f"{table.path}: its {count} coordinates a row {meaning}. {advice}")
    lead = ["case"] * many
    if width - len(lead) > 2:
        labels = table.texts(len(lead))
        counts = set(map(whole, labels))
        counting = counts in (set(range(len(counts))), set(range(1, len(counts) + 1))) and len(counts) > 2
        if any(number(cell) is None for cell in labels) or (counting and (many or len(counts) == len(labels))):
            lead.append("landmark")
    if width - len(lead) not in (2, 3):
        raise NotATable(f"{table.path}: has {width} columns and no header. Add one, such as case,landmark,x,y.")
    return lead + list("xyz"[: width - len(lead)])
