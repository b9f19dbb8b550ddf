"""ImageJ and Fiji: the Results table, and selections saved as .roi or as the ROI Manager's .zip."""

import re
import zipfile
from dataclasses import replace

from modelgraph.errors import InputError
from modelgraph.io.image_files import IMAGE_SUFFIXES
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Cases, Landmarks, Mark, assembled, by_image
from modelgraph.io.landmarks.tables.columns import is_long
from modelgraph.io.landmarks.tables.layouts import long_points, rows_by_case
from modelgraph.io.table import CASE_COLUMNS
from modelgraph.io.text import MAX_TEXT_BYTES, read_bytes

_AUTOMATIC = re.compile(r"\d{4,}(-\d+)+")  # a name that is the selection's place
_DRAWN = ("POINT", "POLYGON", "FREEHAND", "TRACED", "POLYLINE", "FREELINE", "LINE", "ANGLE")


def read_results(file: LandmarkFile) -> Cases | None:
    """With "Display label", Label starts with the image's title. With no Label, it is a plain table."""
    table = file.table
    if (
        "label" not in table.header
        or not table.rows
        or not is_long(table.header)
        or table.column(*CASE_COLUMNS) is not None
    ):
        return None
    titles = [label.partition(":")[0] for label in table.texts(table.column("label"))]
    numbered_rows = file.many and not table.header[0] and len(set(titles)) < len(titles) and all(titles)
    if not numbered_rows and not all(title.lower().endswith(IMAGE_SUFFIXES) for title in set(titles)):
        return None
    if len(set(zip(titles, table.texts(table.column("slice")), strict=True))) > len(set(titles)):
        raise InputError(f"{file.path}: has points on several slices of one stack. Measure each image by itself.")
    marks = long_points(table)
    return by_image((title, replace(marks, points=marks.points[rows])) for title, rows in rows_by_case(titles).items())


def read_rois(file: LandmarkFile) -> Landmarks | None:
    """Points, lines and polygons; not rectangles, ovals or composites."""
    from roifile import ImagejRoi

    if file.path.suffix.lower() == ".roi":
        # One file's selection is named after its case.
        rois = [replace(ImagejRoi.frombytes(read_bytes(file.path)), name="")]
    else:
        with zipfile.ZipFile(file.path) as archive:
            members = [one for one in archive.infolist() if re.fullmatch(r"(.*/)?[^./][^/]*\.roi", one.filename)]
            if not members or sum(member.file_size for member in members) > MAX_TEXT_BYTES:
                return None
            rois = [ImagejRoi.frombytes(archive.read(member)) for member in members]
    drawn = [roi for roi in rois if roi.roitype.name in _DRAWN]
    if not drawn:
        raise InputError(f"{file.path}: has a rectangle, an oval or a composite, but no points, line or polygon.")
    return assembled((Mark("" if _AUTOMATIC.fullmatch(r.name) else r.name, r.coordinates()) for r in drawn), "px")
