"""MeshLab's picked points, which are in the coordinates of their mesh."""

from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import Landmarks, named


def read_picked_points(file: LandmarkFile) -> Landmarks | None:
    """A template's point that was never picked is not active."""
    if file.xml.tag != "PickedPoints":
        return None
    picked = [point.attrib for point in file.xml.iter("point")]
    points = [["nan" if point.get("active") == "0" else point[axis] for axis in "xyz"] for point in picked]
    return named(points, [point.get("name", "").strip() for point in picked], "mm")
