"""From a landmark file's coordinates to the world's: the rules on units, axes, space and missing points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.geometry import pixels_at
from modelgraph.io.image import Image, transformed
from modelgraph.io.landmarks.marks import LPS, Cases, Landmarks
from modelgraph.model.inputs import Row, is_mirrored, own_spacing
from modelgraph.spec import Source

_SHARES = {"fraction": 1, "percent": 100}  # the value at the image's far edge


class Placed(NamedTuple):
    """One case in one source."""

    points: Array
    """In the world; NaN where missing."""
    units: str
    """`mm`, `px`, or "" if the spacing is in doubt."""
    image: Image | None = None


def placed(source: Source, case: str, marks: Landmarks, image: Image | None, covariates: Row) -> Placed:
    """A case's own spacing, from its covariates or else its SCALE, beats any other."""
    spacing, mirrored = own_spacing(source, covariates), is_mirrored(source, case)
    if image is not None:
        image = image.with_spacing(marks.scale, "SCALE") if marks.scale and not spacing else image
        return Placed(in_world(source, marks, image, mirrored), image.units, image)
    if spacing or marks.scale:
        source = source.model_copy(update={"spacing": spacing or marks.scale})
    in_mm = source.nominal_spacing or units_of(source, marks) == "mm"
    return Placed(in_world(source, marks, None, mirrored), "mm" if in_mm else "px")


def units_of(source: Source, marks: Landmarks) -> str:
    """`fit`'s own results, and shares of the image, are what they are, whatever the source says of its files."""
    if marks.units and (marks.axes == "fit" or marks.units in _SHARES):
        return marks.units
    return source.units or marks.units or ("mm" if source.space and marks.points.shape[1] == 3 else "px")


def axes_of(source: Source, marks: Landmarks) -> tuple[str, ...]:
    if source.axes and not marks.says_space:
        return source.axes
    return ("x", "-y") if marks.axes == "y_up" else ("x", "y", "z")[: marks.points.shape[1]]


def without_stand_ins(source: Source, marks: Landmarks) -> Landmarks:
    """NaN in place of the source's `missing`. A file in LPS had two signs the other way."""
    if not source.missing or marks.axes == "fit":
        return marks
    absent = np.isin(marks.points, source.missing).all(1, keepdims=True)
    if marks.says_space:
        absent |= np.isin(marks.points * LPS, source.missing).all(1, keepdims=True)
    return replace(marks, points=np.where(absent, np.nan, marks.points))


def in_ras(source: Source, marks: Landmarks) -> Landmarks:
    """3D landmarks in mm, with the source's conventions applied. Others stay as they are."""
    if marks.points.shape[1] == 2 or units_of(source, marks) != "mm":
        return marks
    return replace(marks, points=in_world(source, marks, None, False), units="mm", axes="ras")


def with_scales(source: Source, cases: Cases, has_images: bool) -> tuple[Source, Cases, str]:
    """TPS's SCALE names no unit. Under `units: mm` it is each case's spacing, and the points are pixels.

    After this, a `scale` is such a spacing. The last of the three is a warning, or empty.
    """
    scales = {marks.scale for marks in cases.values()}
    if not any(scales):
        return source, cases, ""
    if source.units == "mm":
        return source.model_copy(update={"units": "px"}), cases, ""
    applied, warning = not (has_images or source.spacing or None in scales), ""
    if applied:
        warning = 'SCALE is applied, but TPS names no unit, so lengths say "px". If it is mm, set `units: mm`.'
    elif not source.spacing and len(scales) > 1:
        why = "some cases have none" if None in scales else "TPS names no unit"
        warning = f"SCALE is not applied, as {why}, so lengths are in pixels. If it is mm, set `units: mm`."
    factors = {case: marks.scale if applied else 1 for case, marks in cases.items()}
    cases = {case: replace(marks, points=marks.points * factors[case], scale=None) for case, marks in cases.items()}
    return source, cases, "" if source.units else warning


def in_world(source: Source, marks: Landmarks, image: Image | None, mirrored: bool) -> Array:
    """With no image, an axis that counts from the far side is only negated."""
    points, backwards = _in_order(source, marks)
    units, origin = units_of(source, marks), 0 if marks.axes == "fit" else source.origin
    if image is not None and points.shape[1] != image.dimension:
        if image.dimension == 2 and marks.axes == "slicer":
            calibrated = source.units == "mm" and image.spacing_from in ("graph", "covariates")
            points, units, origin = pixels_at(image, points, calibrated), "px", 0
        elif image.dimension == 3 or np.nanmax(points[:, 2]) - np.nanmin(points[:, 2]) > 1e-3:
            raise InputError(f"its image is {image.dimension}D, but its landmarks are {points.shape[1]}D.")
        points, backwards = points[:, :2], backwards[:2]
    size = image.pixels.shape[::-1] if image else marks.size
    if units in _SHARES:
        if size is None:
            raise InputError(f"its landmarks are in `units: {units}` of an image, but it has none. Give them in px.")
        points = points / _SHARES[units] * size - 0.5  # 0 is the first pixel's edge
    elif units == "px":
        points = points - origin
    signs = np.where(backwards, -1.0, 1.0)
    if len(signs) == 3 and source.space == "LPS" and not marks.says_space and (units == "mm" or image is None):
        signs = signs * LPS
    mirror = np.array([-1.0 if mirrored else 1.0, 1, 1])[: len(signs)]
    if image is None:
        spacing = 1 if units == "mm" else source.nominal_spacing or 1
        if np.size(spacing) not in (1, len(signs)):
            raise InputError(f"its landmarks are {len(signs)}D, but the source's `spacing` is not.")
        return points * spacing * signs * mirror
    if units == "mm":
        if not image.spacing_from:
            raise InputError("its landmarks are in mm, but its image has no spacing. Give the source a `spacing`.")
        if image.dimension == 3:
            return points * signs * mirror
        points = transformed(image.to_index, points * mirror)
    return transformed(image.affine, np.where(backwards, np.subtract(image.pixels.shape[::-1], 1) - points, points))


def _in_order(source: Source, marks: Landmarks) -> tuple[Array, Array]:
    """The points as x, y and z, each whole or wholly missing, and which axes count from the far side."""
    axes = axes_of(source, marks)
    if len(axes) != marks.points.shape[1]:
        raise InputError(f"its landmarks are {marks.points.shape[1]}D, but the source's `axes` are not.")
    columns = sorted(range(len(axes)), key=lambda column: axes[column][-1])
    points = np.where(np.isnan(marks.points).any(1, keepdims=True), np.nan, marks.points[:, columns])
    return points, np.array([axes[column][0] == "-" for column in columns])
