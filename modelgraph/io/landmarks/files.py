"""A file of landmarks, parsed once however many formats look at it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from modelgraph.errors import InputError
from modelgraph.io.landmarks.tables.columns import names_coordinates
from modelgraph.io.table import Table, read_tables
from modelgraph.io.text import decoded, read_bytes
from modelgraph.io.workbooks import is_workbook


@dataclass
class LandmarkFile:
    path: Path
    many: bool = False
    """Whether it is meant to hold every case."""
    source: str | None = None
    """Picks the rows, or the sheet, where there are several sources'."""
    dimension: int | None = None
    """Settles what a table with no header leaves open."""

    @cached_property
    def text(self) -> str:
        """Empty for a workbook."""
        return "" if is_workbook(self.path, data := read_bytes(self.path)) else decoded(data)

    @cached_property
    def json(self) -> Any:
        return json.loads(self.text)

    @cached_property
    def xml(self) -> ElementTree.Element:
        return ElementTree.fromstring(self.text.lstrip())

    @cached_property
    def table(self) -> Table:
        tables = read_tables(self.path, names_coordinates, self.text or None)
        headed = {name: table for name, table in tables.items() if table.header}
        if len(headed) > 1 and self.source not in headed:
            advice = "Put them on one, or name the one to read as the source is named."
            raise InputError(f"{self.path}: the sheets {', '.join(headed)} all hold landmarks. {advice}")
        return headed.get(self.source or "") or next(iter((headed or tables).values()))
