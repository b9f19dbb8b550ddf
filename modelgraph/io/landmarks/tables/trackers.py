"""The CSV of the pose trackers DeepLabCut and SLEAP, which have a row for each frame."""

from dataclasses import replace

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, by_image
from modelgraph.io.landmarks.tables.columns import is_long
from modelgraph.io.landmarks.tables.layouts import whole, wide_rows
from modelgraph.io.table import heading

_AXES = ("x", "y", "z")


def read_deeplabcut(file: LandmarkFile) -> Cases | None:
    """Rows of scorer, perhaps individuals, bodyparts and coords. An image's path is in one column, or in three."""
    table = file.table
    above = {heading(row[0]): row for row in table.above if row}
    if "bodyparts" not in above or "x" not in table.header or not table.rows:
        return None
    first, parts = table.header.index("x"), above["bodyparts"]
    if len(set(above.get("individuals", ())[first : table.width])) > 1:
        parts = [f"{individual} {part}" for individual, part in zip(above["individuals"], parts, strict=False)]
    # Numbered, as a body part may have any name.
    columns = list(zip(table.header, map(str.strip, parts), strict=False))
    names = tuple(dict.fromkeys(part for axis, part in columns if axis in _AXES))
    rows = wide_rows(replace(table, header=[f"{a}{names.index(part)}" if a in _AXES else "" for a, part in columns]))
    paths = ("/".join(cell.strip() for cell in row[:first]) for row in table.rows)
    return by_image((path, replace(marks, names=names, units="px")) for path, marks in zip(paths, rows, strict=True))


def read_sleap(file: LandmarkFile) -> Cases | None:
    """A case is a frame's number. The tracks of one frame are several sets of landmarks."""
    table = file.table
    if not {"track", "frame_idx"} <= set(table.header) or is_long(table.header) or not table.rows:
        return None
    frames = list(map(whole, table.texts(table.column("frame_idx"))))
    if None in frames:
        raise InputError(table.fault(frames.index(None), "its frame_idx is not a frame's number."))
    rows = (replace(marks, units="px") for marks in wide_rows(table))
    return by_image(zip(map(str, frames), rows, strict=True))
