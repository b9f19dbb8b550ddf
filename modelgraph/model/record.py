"""What is kept of a fit once its pixels are gone."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.model.inputs import as_image
from modelgraph.model.model import Model
from modelgraph.model.result import Measure, Orientation, Points, Result, StageResult

DECIMALS = 3  # as in the tables, so that rows made from a stored record are the same
CLOUD_POINTS = 3000


class Grid(NamedTuple):
    """An image as it was fitted. Sizes and spacings are along x, y and z."""

    size: Sequence[int]
    spacing: Sequence[float]
    spacing_from: str


@dataclass(frozen=True, eq=False)
class CaseRecord:
    """A `Result` under the same field names, or a failure, which has only a message and paths."""

    case: str
    status: Literal["ok", "review", "failed"]
    message: str = ""
    paths: Mapping[str, str] = field(default_factory=dict)
    """Each source's file."""
    doubt: float = np.inf
    seconds: float = np.nan
    grids: Mapping[str, Grid] = field(default_factory=dict)
    sources: Mapping[str, Points] = field(default_factory=dict)
    stages: Sequence[StageResult] = ()
    intervals: Mapping[str, Measure] = field(default_factory=dict)
    orientations: Mapping[str, Orientation] = field(default_factory=dict)
    truth: Mapping[str, Array] = field(default_factory=dict)
    """In an evaluation, each source's labels in the user's coordinates; NaN where missing."""
    clouds: Mapping[str, Array] = field(default_factory=dict)
    """For each source that was fitted with no image, an even sample of its surface. Pins and views give no point."""
    cameras: Mapping[str, Array] = field(default_factory=dict)
    outlines: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, case: str, result: Result, paths: Mapping[str, str], seconds: float = np.nan) -> "CaseRecord":
        grids = {
            name: Grid(image.pixels.shape[::-1], tuple(image.spacing.tolist()), image.spacing_from)
            for name, image in result.images.items()
        }
        outcome = (result.sources, result.stages, result.intervals, result.orientations)
        clouds = {name: seen.given[:CLOUD_POINTS] for name, seen in result.surfaces.items()}
        given = clouds, result.cameras, {name: outline.points for name, outline in result.outlines.items()}
        return cls(
            case, result.status, result.message, paths, float(result.doubt), seconds, grids, *outcome, {}, *given
        )

    @classmethod
    def failure(cls, case: str, error: BaseException, paths: Mapping[str, str]) -> "CaseRecord":
        message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return cls(case, "failed", " ".join(message.splitlines()), paths)

    def image(self, model: Model, source: str) -> Image:
        """Read a source's image again, with the spacing and mirroring that it was fitted with."""
        grid = self.grids.get(source)
        spacing = grid.spacing if grid and grid.spacing_from == "option" else None
        dimension = model.parts.sources[source].dimension
        return as_image(os.fspath(self.paths[source]), model.graph.sources[source], self.case, dimension, spacing)

    def as_mapping(self) -> dict[str, Any]:
        """Values for strict JSON: what is not finite is None."""
        return {
            "case": self.case,
            "status": self.status,
            "message": self.message,
            "paths": dict(self.paths),
            "doubt": _plain(self.doubt),
            "seconds": _plain(self.seconds),
            "grids": {name: list(grid) for name, grid in self.grids.items()},
            "sources": {
                name: [_plain(p.landmarks), p.evidence.tolist(), _plain(p.covariance, 6), _plain(p.radius95)]
                for name, p in self.sources.items()
            },
            "stages": [[stage.name, _each_plain(stage.landmarks)] for stage in self.stages],
            "intervals": {
                name: [*_plain(m[:3], None), m.unit, m.evidence, _plain(m.probability, None), m.category]
                for name, m in self.intervals.items()
            },
            "orientations": {
                name: [_plain(one.rotation, None), bool(one.mirrored), bool(one.inverted)]
                for name, one in self.orientations.items()
            },
            "truth": _each_plain(self.truth),
            "clouds": _each_plain(self.clouds),
            "cameras": {name: camera.tolist() for name, camera in self.cameras.items()},
            "outlines": {name: _plain(points, 6) for name, points in self.outlines.items()},
        }

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "CaseRecord":
        return cls(
            values["case"],
            values["status"],
            values["message"],
            values["paths"],
            np.inf if values["doubt"] is None else values["doubt"],
            np.nan if values["seconds"] is None else values["seconds"],
            {name: Grid(*grid) for name, grid in values["grids"].items()},
            {
                name: Points(_array(landmarks), np.array(evidence, "U9"), _array(covariance), _array(radius))
                for name, (landmarks, evidence, covariance, radius) in values["sources"].items()
            },
            [StageResult(name, _each_array(landmarks)) for name, landmarks in values["stages"]],
            {
                name: Measure(*_array(m[:3]).tolist(), *m[3:5], *_array(m[5:6]).tolist(), *m[6:])
                for name, m in values["intervals"].items()
            },
            {name: Orientation(*one) for name, one in values.get("orientations", {}).items()},  # 0.1 stored none
            _each_array(values["truth"]),
            *(_each_array(values.get(key, {})) for key in ("clouds", "cameras", "outlines")),
        )


def _plain(values: Any, decimals: int | None = DECIMALS) -> Any:
    numbers: Any = _array(values) if decimals is None else _array(values).round(decimals)
    finite = np.isfinite(numbers)
    return (numbers if finite.all() else np.where(finite, numbers, np.array(None))).tolist()


def _array(values: Any) -> Array:
    return np.array(values, float)


def _each_plain(arrays: Mapping[str, Array]) -> dict[str, Any]:
    return {name: _plain(array) for name, array in arrays.items()}


def _each_array(lists: Mapping[str, Any]) -> dict[str, Array]:
    return {name: _array(values) for name, values in lists.items()}
