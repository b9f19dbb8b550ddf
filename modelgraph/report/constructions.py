"""The lines, angles and circles behind each measure, as the page draws them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.measures import geometry
from modelgraph.measures.calculation import Calculation
from modelgraph.measures.measuring import Measures
from modelgraph.report.embedding import listed
from modelgraph.spec.functions import OF_NODES, Value, picks_of, steps_of

ARC_SEGMENTS = 40
ARC_SHARE = 0.3  # an angle's radius, of its shorter arm
FARTHEST_VERTEX = 2  # lines are extended to meet no further away than this, in their summed lengths
_EXTENTS = ("width", "height", "depth")

Figure = tuple[str, Any]
"""A `line` or a `guide` through points, a `dot` at one, or the name of a `node`."""


class Constructions:
    def __init__(self, measures: Measures) -> None:
        columns = measures.program.columns
        self.calculation = Calculation(list(columns.values()), measures.layout.anatomies)
        self.steps = {
            name: [(step, picks[0].source) for step in steps_of([value]) if (picks := picks_of([step]))]
            for name, value in columns.items()
        }

    def of(self, points: Mapping[str, Array], scales: Mapping[str, Array]) -> dict[str, list[tuple[str, str, Any]]]:
        """Each measure's figures, each after its source. Points times their source's scales are in the world."""
        if not self.steps or not self.calculation.reads.keys() <= points.keys():
            return {}
        world = {source: (points[source] * scales[source])[None] for source in points}
        case = _Case(world, self.calculation.run(world))
        with np.errstate(all="ignore"):
            return {
                name: [
                    (source, kind, drawn if kind == "node" else listed(np.array(drawn) / scales[source]))
                    for step, source in steps
                    for kind, drawn in case.figures(step)
                    if kind == "node" or np.isfinite(drawn).all()
                ]
                for name, steps in self.steps.items()
            }


class _Case:
    def __init__(self, world: Mapping[str, Array], values: Mapping[Value, Array]) -> None:
        self.world, self.values = world, {step: value[0] for step, value in values.items()}

    def figures(self, step: Value) -> Iterator[Figure]:
        name, given = step.operation, [self.values[one] for one in step.operands if one in self.values]
        if step.kind == "vector" and step.weight == 1:
            yield "dot", [self.values[step]]
        if name in OF_NODES:
            yield "node", step.operands[0].data.node
        elif name == "distance":
            yield "line", given
        elif name in ("distance_to_line", "signed_distance_to_line", "project"):
            foot = geometry.project(*given)
            yield "guide", [given[1], given[2], foot]
            yield "guide" if name == "project" else "line", [given[0], foot]
        elif name == "intersection":
            yield from (("guide", [*ends, self.values[step]]) for ends in (given[:2], given[2:]))
        elif name == "angle" and len(given) == 3:
            yield "line", given
            yield "line", _arc(given[1], given[0] - given[1], given[2] - given[1])
        elif name in ("angle", "signed_angle"):
            yield from self._between(*step.operands)
        elif name in ("norm", "dot", "x", "y", "z", "perpendicular"):
            kind = "guide" if name == "perpendicular" else "line"
            yield from ((kind, ends) for one in step.operands if (ends := self._ends(one)))
        elif name in _EXTENTS:
            yield from _extent(self._set(step), _EXTENTS.index(name))
        elif name in ("radius", "circle_center", "sphere_center"):
            yield from _round(self._set(step), name)

    def _set(self, step: Value) -> Array:
        picked = [
            self.world[one.data.source][0, list(one.data.indices)] if one.kind == "set" else self.values[one]
            for one in step.operands
        ]
        return np.unique(np.vstack(picked), axis=0)

    def _ends(self, step: Value) -> list[Array] | None:
        """Where to draw a vector. None for a point, and for a vector that no landmark places."""
        if step.kind != "vector" or step.weight == 1:
            return None
        vector = self.values[step]
        if step.operation == "-" and step.operands[1].weight == 1:
            return [self.values[one] for one in step.operands[::-1]]
        if step.operation == "axis":
            points = self._set(step)
            along = (points - points.mean(0)) @ vector
            return [points.mean(0) + reach * vector for reach in (along.min(), along.max())]
        ends = next(filter(None, map(self._ends, step.operands)), None)
        return ends and [ends[0], ends[0] + _unit(vector) * geometry.norm(ends[1] - ends[0])]

    def _between(self, *steps: Value) -> Iterator[Figure]:
        """Where the two lines meet, or else with the second moved to the first."""
        lines = [ends for step in steps if (ends := self._ends(step))]
        if not lines:
            return
        lengths = [geometry.norm(b - a) for a, b in lines]
        vertex = lines[0][0]
        if len(lines) == 2:
            meeting = geometry.intersection(*lines[0], *lines[1])
            vertex = meeting if geometry.norm(meeting - vertex) < FARTHEST_VERTEX * sum(lengths) else vertex
        arms = [_unit(self.values[step]) * min(lengths) for step in steps]
        if all((b - vertex + a - vertex) @ (b - a) < 0 for a, b in lines):  # the opposite angle lies between the lines
            arms = [-arm for arm in arms]
        yield from (("line", ends) for ends in lines)
        yield from (("guide", [vertex, a]) for a, b in lines if geometry.distance_to_line(vertex, a, b) < 1e-6)
        yield "guide", [vertex + arms[0], vertex, vertex + arms[1]]
        yield "line", _arc(vertex, *arms)


def _unit(vector: Array) -> Array:
    return vector / geometry.norm(vector)


def _ring(centre: Array, first: Array, second: Array, angle: Any) -> Array:
    turns = np.linspace(0, angle, ARC_SEGMENTS + 1)[:, None]
    return centre + np.cos(turns) * first + np.sin(turns) * second


def _arc(vertex: Array, u: Array, v: Array) -> Array:
    radius, along = ARC_SHARE * min(geometry.norm(u), geometry.norm(v)), _unit(u)
    return _ring(vertex, radius * along, radius * _unit(v - (v @ along) * along), np.radians(geometry.angle(u, v)))


def _extent(points: Array, axis: int) -> Iterator[Figure]:
    extremes = points[[points[:, axis].argmin(), points[:, axis].argmax()]]
    ends = np.where(np.arange(points.shape[1]) == axis, extremes, extremes.mean(0))
    yield "line", ends
    yield from (("guide", pair) for pair in zip(ends, extremes, strict=True))


def _round(points: Array, name: str) -> Iterator[Figure]:
    """A sphere is drawn as three great circles."""
    if not np.isfinite(points).all():
        return
    shapes, indices = np.ascontiguousarray(points[None]), np.arange(len(points))
    centre, planes = geometry.sphere_center(shapes, indices)[0], [np.delete(np.eye(3), axis, 0) for axis in range(3)]
    if name == "circle_center" or points.shape[1] == 2 or np.isnan(centre).any():
        centre = geometry.circle_center(shapes, indices)[0]
        planes = [np.linalg.svd(points - points.mean(0), full_matrices=False)[2][:2]]
    radius = np.sqrt(np.mean(geometry.norm(points - centre) ** 2))
    for first, second in planes:
        yield "line" if name == "radius" else "guide", _ring(centre, radius * first, radius * second, 2 * np.pi)
    if name == "radius":
        yield "guide", [centre, centre + radius * planes[-1][0]]
