"""Faults that every file shares, and that leave no case odd. Each is told with the key that mends it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.audit.findings import Finding
from modelgraph.data.audit.images import CASES, agreement, share_outside, thinned
from modelgraph.data.coordinates import axes_of, in_world, units_of
from modelgraph.data.labels import Labels
from modelgraph.errors import InputError
from modelgraph.io.image import Image, transformed
from modelgraph.io.landmarks.marks import LPS, Cases, Landmarks
from modelgraph.spec import Source

AGREEING = 0.15  # the agreement of images round landmarks that are surely read rightly
CORNER, DOUBTFUL_CORNER, PERCENT_CORNER = 0.05, 0.125, 0.2  # shares of an image's sides that hold all its landmarks
ON_SURFACE = 0.1  # the furthest that a mesh's landmarks usually lie from its vertices, as a share of its radius
_UNITS = {"px": "px", "mm": "mm", "fraction": "fractions of the image", "percent": "percent of the image"}


def misread(source: Source, cases: Cases, images: Mapping[str, Image]) -> Iterator[Finding]:
    """Read rightly, landmarks mark places that look alike. So they are read each other way too."""
    sample = [marks for marks in list(cases.items())[:: max(1, len(cases) // CASES)] if marks[1].axes != "fit"]
    if not sample:
        return
    written = np.vstack([marks.points for _, marks in sample])
    if not images:
        in_pixels = source.spacing and units_of(source, sample[0][1]) == "px"
        if in_pixels and 0 <= np.nanmin(written) <= np.nanmax(written) <= 1 and (written % 1 > 0).any():
            text = (
                "the landmarks all lie in one pixel. If they are fractions, they need `images` and `units: fraction`."
            )
            yield Finding(None, text, True)
        return
    pictures = [images[case] for case, _ in sample]

    def pixels(settings: Source) -> Array:
        placed = (in_world(settings, marks, images[case], images[case].mirrored) for case, marks in sample)
        return thinned([transformed(image.to_index, own) for image, own in zip(pictures, placed, strict=True)])

    points = pixels(source)
    as_read = agreement(pictures, points) if len(sample) >= 3 else 0.0
    if as_read >= AGREEING:
        return
    others = {}
    for text, update in _readings(source, sample[0][1], pictures[0].dimension) if len(sample) >= 3 else ():
        with suppress(InputError):
            other = pixels(source.model_copy(update=update))
            if np.mean([share_outside(*pair) > 0 for pair in zip(other, pictures, strict=True)]) < 0.05:
                others[text] = agreement(pictures, other)
    best, chance = max(others, key=others.__getitem__, default=""), 1 / np.sqrt(points[..., 0].size)
    found = list(_in_a_corner(points, pictures, written))
    if best and others[best] > 2 * max(as_read, 0) + chance:
        sure = others[best] > 3 * max(as_read, 0) + 2 * chance or any(finding.sure for finding in found)
        found = [Finding(None, best, sure)]
    yield from found


def _readings(source: Source, marks: Landmarks, dimension: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """What would be wrong, and the settings that would mend it."""
    if marks.says_space:
        if dimension == 2 and source.spacing and source.units != "mm":
            yield "Slicer seems to have been given the images' spacing. Set `units: mm`.", {"units": "mm"}
        return
    now = units_of(source, marks)
    for units in filter(now.__ne__, _UNITS):
        text = f"the landmarks seem to be in {_UNITS[units]}, and are read as {_UNITS[now]}."
        yield f"{text} Set `units: {units}`.", {"units": units}
    if dimension == 3:
        space = "RAS" if source.space == "LPS" else "LPS"
        keys = f"`space: {space}`" + " and `units: mm`" * (source.units == "px")
        yield f"the landmarks seem to be in {space}. Set {keys}.", {"space": space, "units": "mm"}
    axes = axes_of(source, marks)

    def flipped(axis: str) -> tuple[str, ...]:
        return tuple({axis: f"-{axis}", f"-{axis}": axis}.get(own, own) for own in axes)

    orders = {"x and y seem to be swapped in the landmark files.": (axes[1], axes[0], *axes[2:])}
    if dimension == 3:
        orders["the axes seem to be in reverse order in the landmark files."] = axes[::-1]
    else:
        orders["the landmarks seem to be mirrored top to bottom."] = flipped("y")
        orders["the landmarks seem to be mirrored left to right against the images."] = flipped("x")
    for text, order in orders.items():
        yield f"{text} Set `axes: [{', '.join(order)}]`.", {"axes": order}


def _in_a_corner(points: Array, images: Sequence[Image], written: Array) -> Iterator[Finding]:
    """Fractions, inches and centimetres, read as pixels, all fall near the first pixel."""
    shares = points / np.array([image.pixels.shape[::-1] for image in images])[:, None]
    if np.isnan(shares).all() or (reach := np.nanmax(np.abs(shares))) > PERCENT_CORNER:
        return
    text, most = (
        "the landmarks of every case lie in the first corner of its image, so they seem not to be pixels.",
        np.nanmax(written),
    )
    if most <= 1.1:
        yield Finding(None, f"{text} Set `units: fraction`.", True)
    elif 50 < most <= 100:
        yield Finding(None, f"{text} Set `units: percent`, or `units: mm` with a `spacing`.", True)
    elif reach < DOUBTFUL_CORNER:
        advice = "Set `units` if they are mm or percent. Inches or cm, as ImageJ gives for a scaled picture, must be "
        yield Finding(None, f"{text} {advice}saved again in pixels.", bool(reach < CORNER))


def other_space(labels: Labels, in_frame: Sequence[Labels]) -> Iterator[Finding]:
    """Landmarks lie on their mesh. RAS and LPS differ by half a turn, so a file that does not say may be in either."""
    others = [(other.source, piece) for other in in_frame for piece in other.samples]
    for own, (settings, other) in product(labels.samples, others):
        pairs = [(own[case], other[case]) for case in own if case in other and _comparable(own[case], other[case])]
        if not pairs or pairs[0][0].says_space or not (pairs[0][1].says_space or settings.space):
            continue
        placed = [(in_world(labels.source, a, None, False), in_world(settings, b, None, False)) for a, b in pairs]
        as_read, turned = (np.median([_gap(a * signs, b) for a, b in placed]) for signs in (1, LPS))
        if turned < ON_SURFACE and as_read > 3 * turned + 0.01:
            space = "RAS" if labels.source.space == "LPS" else "LPS"
            text = f"its files do not say RAS or LPS, and the landmarks lie on the meshes only if they are in {space}."
            yield Finding(None, f"{text} Set `space: {space}`.", True)
            return


def _comparable(first: Landmarks, second: Landmarks) -> bool:
    """A mesh, and 3D landmarks that may lie on it."""
    placed = all(one.points.shape[1] == 3 and not np.isnan(one.points).all() for one in (first, second))
    return placed and (first.faces is None) != (second.faces is None)


def _gap(first: Array, second: Array) -> float:
    """Of the better third of the landmarks, as the others may be on another bone."""
    from scipy.spatial import KDTree

    few, vertices = sorted((own[~np.isnan(own[:, 0])] for own in (first, second)), key=len)
    radius = np.sqrt(vertices.var(0).sum()) + 1e-30
    return float(np.quantile(KDTree(vertices).query(few)[0], 1 / 3) / radius)


def stand_ins(cases: Cases) -> dict[str, str]:
    """By case: a value such as 9999 that all of a landmark's coordinates have, as people write for "missing"."""
    found: dict[str, str] = {}
    for case, marks in cases.items():
        sizes = np.abs(marks.points)
        for value in marks.points[(sizes == sizes[:, :1]).all(1), -1].tolist():
            if re.fullmatch(r"0|-1|-?99+", text := f"{value + 0.0:.9g}"):
                found[case] = max(found.get(case, ""), text, key=len)
    return found


def with_stand_ins(findings: list[Finding], values: Mapping[str, str]) -> list[Finding]:
    """0, -1 and 999 may be true places, so they are only named where something is wrong. 9999 and -999 are not."""

    def advice(value: str) -> str:
        return f"Write NA for a landmark that is missing, or set `missing: [{value}]`."

    sure = {case: value for case, value in values.items() if len(value) > 3}
    if sure:
        return [
            Finding(case, f"has a landmark at {value} on every axis. {advice(value)}", True)
            for case, value in sure.items()
        ]
    return [replace(f, text=f"{f.text} {advice(values[str(f.case)])}") if f.case in values else f for f in findings]


def mending(fault: str) -> list[str]:
    """The settings, as `key: value`, that a fault gives as its one remedy."""
    remedy = re.search(r"Set (`[^`]+`( and `[^`]+`)?)\.$", fault)
    return re.findall("`(.+?)`", remedy[1]) if remedy else []
