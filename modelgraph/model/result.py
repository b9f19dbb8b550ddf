"""What a fit gives back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.io.point_sets import PointSet
from modelgraph.io.views import Outline

if TYPE_CHECKING:
    from modelgraph.model.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Points:
    """Landmarks in the user's coordinates: pixels in 2D, RAS mm in 3D."""

    landmarks: Array
    evidence: Array
    """For each, one of EVIDENCE."""
    covariance: Array
    """(n, d, d)"""
    radius95: Array
    """The true landmark lies within this distance 95 times in 100."""

    def __getitem__(self, indices: Array) -> "Points":
        return Points(self.landmarks[indices], self.evidence[indices], self.covariance[indices], self.radius95[indices])

    def __repr__(self) -> str:
        return "<Points: {} landmarks in {}D>".format(*self.landmarks.shape)


class Measure(NamedTuple):
    """The value and its 95% interval are NaN where the image does not support them.

    A class has no interval, and its value is its place among the classes, from 0.
    """

    value: float
    low: float
    high: float
    unit: str
    evidence: str
    probability: float = math.nan
    """That the class is right, or that a number with a `normal` range lies outside it."""
    category: str | None = None
    """A class's name, which is "" where it is blank. A number has None."""


class Orientation(NamedTuple):
    """How an image lies, against the training images."""

    rotation: float
    """Of the anatomy in degrees, once any mirroring is undone: clockwise in a picture, and about any axis in 3D."""
    mirrored: bool
    inverted: bool


class StageResult(NamedTuple):
    name: str
    landmarks: Mapping[str, Array]
    """By source."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    sources: Mapping[str, Points]
    """In the order of each source's files. A landmark that is in no node is NaN."""
    nodes: Mapping[str, Points]
    images: Mapping[str, Image]
    """As they were fitted, with their spacing. An absent source has none."""
    stages: Sequence[StageResult]
    """The start, then each stage."""
    status: Literal["ok", "review", "failed"] = "ok"
    """Only `fit_many` gives a failure, which has a message and no landmarks."""
    message: str = ""
    doubt: float = 0.0
    """The predicted error over its limit, or another reason's weight. Above 1, a case is for review."""
    intervals: Mapping[str, Measure] = field(default_factory=dict)
    orientations: Mapping[str, Orientation] = field(default_factory=dict)
    """By source."""
    surfaces: Mapping[str, PointSet] = field(default_factory=dict)
    """For the sources that were fitted with no image: what each was given, which is no point for pins or views."""
    cameras: Mapping[str, Array] = field(default_factory=dict)
    """By view."""
    outlines: Mapping[str, Outline] = field(default_factory=dict)
    """By node, as they were given."""
    case: str | None = None
    model: "Model | None" = None

    @property
    def landmarks(self) -> Array:
        """Of the first source that was observed."""
        if self.status == "failed":
            raise InputError(f'case "{self.case}" failed: {self.message}')
        return self.sources[
            next(name for name in self.sources if name in self.images or name in self.surfaces)
        ].landmarks

    @property
    def measures(self) -> dict[str, Any]:
        """Each number, and each class's name."""
        return {name: one.value if one.category is None else one.category for name, one in self.intervals.items()}

    def to_frame(self, table: str = "landmarks") -> Any:
        """A pandas table of its `landmarks`, its `measures`, or its row of `cases`."""
        from modelgraph.study.frames import frame_of

        return frame_of([self], table)

    def plot(self, source: str | None = None, *, ax: Any = None) -> Any:
        """A Matplotlib figure of the fit on its images, surfaces or outlines, or on one source's.

        `ax` is the axes to draw on."""
        from modelgraph.report.result_picture import result_figure

        return result_figure(self, source, ax)

    def __repr__(self) -> str:
        count = sum(len(points.landmarks) for points in self.sources.values())
        of, why = f" of {self.case}" * bool(self.case), f" ({self.message:.100})" * bool(self.message)
        return f"<Result{of}: {self.status}{why}, {count} landmarks, {len(self.intervals)} measures>"
