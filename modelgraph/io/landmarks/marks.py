"""What a landmark file says of one case, and the rules on names and order that all formats share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image_files import case_name

NOT_PLACED = (np.nan, np.nan)
LPS = np.array([-1.0, -1.0, 1.0])
"""Times this, RAS is LPS and LPS is RAS."""


class Curve(NamedTuple):
    """A polygon or a line: a run of a case's points."""

    name: str
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Landmarks:
    points: Array
    """(n, 2) or (n, 3); NaN where a landmark is missing."""
    units: str | None = None
    """`px`, `mm`, `fraction` or `percent`, if the file says."""
    faces: Array | None = None
    """A mesh's triangles."""
    names: tuple[str, ...] = ()
    """What the file calls each point, if that tells them apart."""
    axes: Literal["image", "y_up", "ras", "slicer", "fit"] = "image"
    """`y_up` counts from the bottom row. `slicer` is RAS, even on a picture. `fit` is as our results are."""
    scale: float | None = None
    """The length of one unit, which TPS may give."""
    curves: tuple[Curve, ...] = ()
    grouped: tuple[str, ...] = ()
    """The names with their groups' in front, if the file has groups."""
    image: str = ""
    """The path of its image without the extension, if the file gives one."""
    size: tuple[float, ...] | None = None
    """The width and height of that image, if the file gives them."""

    @property
    def says_space(self) -> bool:
        """Whether 3D points are known to be in RAS."""
        return self.axes in ("ras", "slicer", "fit")


Cases = dict[str, Landmarks]


class Mark(NamedTuple):
    """One thing that was drawn: a point, or the points of a polygon or a line."""

    name: str
    points: Any
    group: str = ""


def assembled(marks: Iterable[Mark], units: str | None = None, **conventions: Any) -> Landmarks:
    """A curve's points are named after it, with their places from 0. Groups count only where names repeat."""
    marks = list(marks)
    if repeated := not _distinct([mark.name for mark in marks]):
        marks.sort(key=lambda mark: _natural(mark.group))
    else:
        marks = [marks[place] for place in order_of(tuple(mark.name for mark in marks))]
    points: list[Any] = []
    names, grouped, curves = [], [], []
    for name, own, group in marks:
        ends = [""] if len(own) == 1 else [f" {place}" for place in range(len(own))]
        full = f"group {group} {name}" if group and name else name
        if len(own) > 1:
            curves.append(Curve(full if repeated else name, len(points), len(points) + len(own)))
        names += [name and name + end for end in ends]
        grouped += [name and full + end for end in ends]
        points += list(own)
    if not _distinct([curve.name for curve in curves]):
        curves = [one._replace(name=f"{one.name or 'curve'} {place}") for place, one in enumerate(curves, 1)]
    in_groups = tuple(grouped) if grouped != names and _distinct(grouped) else ()
    called = tuple(names) if _distinct(names) else in_groups
    return Landmarks(
        np.array(points, float), units, None, called, curves=tuple(curves), grouped=in_groups, **conventions
    )


def named(points: Any, names: Sequence[str], units: str | None = None, **conventions: Any) -> Landmarks:
    """For formats of single points. Names that repeat, or are blank, are dropped."""
    points = np.array(points, float)
    if len(names) != len(points) or not _distinct(names):
        return Landmarks(points, units, **conventions)
    order = order_of(tuple(names))
    return Landmarks(points[order], units, None, tuple(names[place] for place in order), **conventions)


def _distinct(names: Sequence[str]) -> bool:
    return "" not in names and len(set(map(str.casefold, names))) == len(names)


@lru_cache(256)
def order_of(names: tuple[str, ...]) -> list[int]:
    """The file's order, unless the names are numbers, or were sorted as text: LM1, LM10, LM2."""
    places = list(range(len(names)))
    by_number = all(map(str.isdecimal, names)) or list(names) == sorted(names)
    return sorted(places, key=lambda place: _natural(names[place])) if by_number else places


def _natural(name: str) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d{1,18})", name))]


def image_path(text: str) -> tuple[str, ...]:
    """The folders and the name, without its extension, from a path of any system."""
    *folders, name = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..")] or [""]
    return *folders, name and case_name(Path(name))


def telling_depth(paths: Iterable[tuple[str, ...]]) -> int:
    """How many last parts tell these paths apart."""
    distinct = set(paths)
    return next(depth for depth in count(1) if len({path[-depth:] for path in distinct}) == len(distinct))


def by_image(entries: Iterable[tuple[str, Landmarks]], tags: Iterable[object] | None = None) -> Cases:
    """Cases named after their images, with as many folders as tell these apart.

    Several sets of landmarks on one image become `image#tag`. The tags default to places in the file, from 1.
    """
    tagged = [(image_path(image), marks, tag) for (image, marks), tag in zip(entries, tags or count(1), strict=False)]
    depth = telling_depth(path for path, _, _ in tagged)
    tagged = [entry for entry in tagged if entry[1].points.size]
    sets, cases = Counter(path for path, _, _ in tagged), {}
    for path, marks, tag in tagged:
        name = "/".join(path[-depth:])
        if name and sets[path] == 1:
            cases[name] = replace(marks, image="/".join(path))
        else:
            cases[f"{name}#{tag}"] = marks
    return cases
