"""LabelMe's JSON: points, lines and polygons, each with a label and perhaps a group."""

from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Landmarks, Mark, assembled

_AREAS = ("rectangle", "oriented_rectangle", "circle", "mask")  # whose corners are not landmarks


def read_labelme(file: LandmarkFile) -> Landmarks | None:
    if not isinstance(file.json, dict) or "shapes" not in file.json:
        return None
    marks = (
        Mark(
            str(shape["label"]).strip(),
            shape["points"],
            "" if shape.get("group_id") is None else str(shape["group_id"]),
        )
        for shape in file.json["shapes"]
        if shape.get("shape_type") not in _AREAS
    )
    return assembled(marks, "px")
