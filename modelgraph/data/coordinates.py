"""From a landmark file's coordinates to the world's."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image, transformed
from modelgraph.io.landmarks import Landmarks
from modelgraph.io.landmarks.slicer import on_picture
from modelgraph.spec import Source


def units_of(source: Source, marks: Landmarks) -> str:
    """`fit`'s own results are what they are, whatever the source says of the files that it first learned from."""
    return (marks.units if marks.axes == "fit" else source.units or marks.units) or "px"


def in_world(source: Source, marks: Landmarks, image: Image | None, mirrored: bool) -> Array:
    points = np.where(np.isnan(marks.points).any(1, keepdims=True), np.nan, marks.points)
    in_mm, origin = units_of(source, marks) == "mm", 0 if marks.axes == "fit" else source.origin
    if image is not None and points.shape[1] != image.dimension:
        points = _flattened(points, marks, image)
        in_mm = in_mm and (marks.axes != "slicer" or (image.plane is None and source.units == "mm"))
        origin = 0 if marks.axes == "slicer" else origin
    flip = np.array([-1.0 if mirrored else 1.0, 1, 1])[: points.shape[1]]
    if image is None:
        if in_mm or source.nominal_spacing is None:
            points = points * (marks.scale or 1)
        elif np.size(source.nominal_spacing) not in (1, len(flip)):
            raise InputError(f"its landmarks are {len(flip)}D, but the source's `spacing` is not.")
        else:
            points = (points - origin) * source.nominal_spacing
        return flip * points * ([1, -1] if marks.axes == "y_up" else 1)
    if in_mm and not image.spacing_from:
        raise InputError("its landmarks are in mm, but its image has no spacing. Give the source a `spacing`.")
    to_index = image.to_index
    points = transformed(to_index, flip * points * (marks.scale or 1)) if in_mm else points - origin
    if marks.axes == "y_up":
        points[:, 1] = len(image.pixels) - 1 - points[:, 1]
    return transformed(image.affine, points)


def _flattened(points: Array, marks: Landmarks, image: Image) -> Array:
    """Tools made for volumes give a picture's points a third coordinate."""
    if image.dimension == 2 and marks.axes == "slicer" and image.plane is not None:
        return on_picture(points, image)
    if image.dimension == 3 or np.nanmax(points[:, 2]) - np.nanmin(points[:, 2]) > 1e-3:
        raise InputError(f"its image is {image.dimension}D, but its landmarks are {points.shape[1]}D.")
    return on_picture(points, image) if marks.axes == "slicer" else points[:, :2]
