"""The XML of dlib's imglab: a box for each object, with its named parts."""

from xml.etree.ElementTree import Element

from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import NOT_PLACED, Cases, Landmarks, by_image, named


def read_dlib(file: LandmarkFile) -> Cases | None:
    """A box lists only the parts that are placed."""
    if file.xml.tag != "dataset":
        return None
    names = sorted({part.attrib["name"] for part in file.xml.iter("part")})  # as dlib orders them

    def landmarks(box: Element) -> Landmarks:
        parts = {p.attrib["name"]: (p.attrib["x"], p.attrib["y"]) for p in box if p.tag == "part"}
        if len(parts) < len(box.findall("part")):
            raise ValueError("a box has two parts of one name")
        placed = parts and box.get("ignore") != "1"
        return named([parts.get(name, NOT_PLACED) for name in names if placed], names, "px")

    images = file.xml.iter("image")
    return by_image((one.attrib["file"], landmarks(box)) for one in images for box in one.findall("box") or [one])
