"""CVAT's XML for images: points, polylines, polygons and skeletons."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from modelgraph.errors import InputError
from modelgraph.io.landmarks.files import LandmarkFile
from modelgraph.io.landmarks.marks import NOT_PLACED, Cases, Landmarks, Mark, assembled, by_image

_SHAPES = ("points", "polyline", "polygon")


def read_cvat(file: LandmarkFile) -> Cases | None:
    if file.xml.tag != "annotations":
        return None
    if file.xml.find("image") is None and file.xml.find("track") is not None:
        raise InputError(f'{file.path}: holds the tracks of a video. Export it as "CVAT for images".')
    return by_image((image.attrib["name"], marks) for image in file.xml.iterfind("image") for marks in _sets(image))


def _sets(image: Element) -> Iterator[Landmarks]:
    """Skeletons are joined, unless two have one label and no group: those are two sets of landmarks."""
    skeletons = [(_group(one) or one.attrib["label"], one) for one in image.iterfind("skeleton")]
    parts = [[_mark(point, group) for point in one.iterfind("points")] for group, one in skeletons]
    loose = [_mark(shape, _group(shape)) for shape in image if shape.tag in _SHAPES]
    if len(dict(skeletons)) == len(skeletons):
        parts = [[mark for part in parts for mark in part]]
    return (assembled(part + loose, "px") for part in parts)


def _group(shape: Element) -> str:
    return shape.get("group_id", "0").lstrip("0")


def _mark(shape: Element, group: str) -> Mark:
    pairs = shape.attrib["points"].split(";")
    points = [NOT_PLACED if shape.get("outside") == "1" else tuple(map(float, pair.split(","))) for pair in pairs]
    return Mark(shape.attrib["label"].strip(), points, group)
