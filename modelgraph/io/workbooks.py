"""The sheets of Excel and OpenDocument workbooks, as rows of text."""

import io
import zipfile
from pathlib import Path
from typing import Any

from modelgraph.errors import InputError
from modelgraph.io.text import MAX_TEXT_BYTES

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_workbook(path: Path, data: bytes) -> bool:
    """Not by the name alone: ImageJ and others save text as .xls."""
    return data.startswith((b"PK", b"\xd0\xcf")) and path.suffix.lower() in WORKBOOK_SUFFIXES


def read_sheets(path: Path, data: bytes) -> dict[str, list[tuple[str, ...]]]:
    """The visible sheets that hold anything. A formula gives the value that was saved with it."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TEXT_BYTES:
                raise InputError(f"{path}: is too large: unpacked, it may have at most {MAX_TEXT_BYTES:,} bytes.")
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    cells = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    return {name: [tuple(map(_text, row)) for row in rows] for name, rows in cells.items() if rows}


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
