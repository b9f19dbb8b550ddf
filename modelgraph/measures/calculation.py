"""Checked expressions as a row of array operations, each over many shapes at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.measures import geometry
from modelgraph.shape.anatomy import Anatomy
from modelgraph.spec.expressions import COMPARISONS
from modelgraph.spec.functions import OF_NODES, OF_SETS, Value, picks_of, steps_of

_TINY = 1e-30  # a margin whose sign survives in float32

Step = Callable[[Mapping[str, Array], dict[Value, Array]], Array]
"""From each source's shapes and the earlier results."""

Sizes = Mapping[tuple[str, str], float]
"""Areas and volumes that are known better than the points give them, by function and node."""

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "abs": np.abs,
    "min": lambda *numbers: reduce(np.minimum, numbers),
    "max": lambda *numbers: reduce(np.maximum, numbers),
    "average": lambda *numbers: sum(numbers) / len(numbers),
    "sin": lambda degrees: np.sin(np.radians(degrees)),
    "cos": lambda degrees: np.cos(np.radians(degrees)),
    "tan": lambda degrees: np.tan(np.radians(degrees)),
    "stated": lambda number: number,
    "vector": lambda *numbers: np.stack(numbers, -1),
    "distance": lambda p, q: geometry.norm(p - q),
    "x": lambda p: p[:, 0],
    "y": lambda p: p[:, 1],
    "z": lambda p: p[:, 2],
    "width": partial(geometry.extent, 0),
    "height": partial(geometry.extent, 1),
    "depth": partial(geometry.extent, 2),
    # A condition is a margin, above 0 where it holds.
    "and": np.minimum,
    "or": lambda a, b: np.where(np.fmax(a, b) > 0, np.fmax(a, b), np.maximum(a, b)),
    "not": np.negative,
}


def _classify(names: Sequence[str], *margins: Array) -> Array:
    """The place in `names` of the first criterion that holds. NaN if one before it is undefined."""
    found = np.full(len(margins[0]), float(names.index(names[-1])))
    for name, margin in reversed(list(zip(names, margins, strict=False))):
        found = np.where(np.isnan(margin), np.nan, np.where(margin > 0, names.index(name), found))
    return found


def reads_of(results: Sequence[Value]) -> dict[str, Array]:
    """The landmarks that these values rest on, sorted, by source."""
    runs: dict[str, set[tuple[int, ...]]] = {}
    for pick in picks_of(results):
        runs.setdefault(pick.source, set()).add(pick.indices or ())
    return {source: np.unique(np.concatenate(list(found))) for source, found in sorted(runs.items())}


class Calculation:
    """With `compact`, the shapes given hold only the landmarks of `reads`."""

    def __init__(self, results: Sequence[Value], anatomies: Mapping[str, Anatomy], compact: bool = False) -> None:
        self.results, self.anatomies, self.compact = results, anatomies, compact
        self.reads = reads_of(results)
        self.steps = {value: self._step(value) for value in steps_of(results) if value.kind != "set"}
        self.scales = {value: 1.0 for value in self.steps if value.operation in COMPARISONS}
        """What each comparison's margin is divided by."""

    def __call__(self, shapes: Mapping[str, Array], sizes: Sizes | None = None) -> list[Array]:
        values = self.run(shapes, sizes)
        return [values[result] for result in self.results]

    def run(self, shapes: Mapping[str, Array], sizes: Sizes | None = None) -> dict[Value, Array]:
        """Every step's result, from contiguous (m, n, d) float64 shapes."""
        values: dict[Value, Array] = {}
        with np.errstate(all="ignore"):
            for value, step in self.steps.items():
                values[value] = step(shapes, values)
                if sizes and value.operation in OF_NODES:
                    size = sizes.get((value.operation, value.operands[0].data.node), values[value])
                    values[value] = np.full_like(values[value], size)
        return values

    def _places(self, source: str, indices: Any) -> Array:
        return np.ascontiguousarray(np.searchsorted(self.reads[source], indices) if self.compact else indices, np.int64)

    def _step(self, value: Value) -> Step:
        name, operands = value.operation, value.operands
        if name == "constant":
            return lambda shapes, _: np.full(len(next(iter(shapes.values()))), value.data)
        if name == "landmarks":
            place = self._places(value.data.source, value.data.indices)[0]
            return lambda shapes, _: shapes[value.data.source][:, place]
        if name in OF_NODES:
            return self._of_node(name, self.anatomies[operands[0].data.node])
        if name == "classify":
            return lambda _, values: _classify(value.data, *(values[operand] for operand in operands))
        if name in COMPARISONS:
            low, high = operands if name.startswith("<") else operands[::-1]
            tie = _TINY if name.endswith("=") else -_TINY
            return lambda _, values: (values[high] - values[low]) / self.scales[value] + tie
        function = _FUNCTIONS.get(name) or getattr(geometry, name)
        if name in OF_SETS:
            return self._of_sets(function, operands)
        if name in "*/" and value.kind == "vector":
            return lambda _, values: function(values[operands[0]], values[operands[1]][:, None])
        return lambda _, values: function(*(values[operand] for operand in operands))

    def _of_sets(self, function: Callable[[Array, Array], Array], operands: Sequence[Value]) -> Step:
        """Over the union of the operands, in their order. A landmark counts once."""
        seen: dict[str, set[int]] = {}
        pieces: list[tuple[Value, Array | None]] = []
        for operand in operands:
            places = None
            if operand.operation == "landmarks":
                known = seen.setdefault(operand.data.source, set())
                fresh = [index for index in dict.fromkeys(operand.data.indices) if index not in known]
                known.update(fresh)
                places = self._places(operand.data.source, fresh)
            pieces.append((operand, places))
        runs = [places for _, places in pieces if places is not None]
        if len(seen) == 1 and len(runs) == len(pieces):
            (source,), joined = seen, np.concatenate(runs)
            return lambda shapes, _: function(shapes[source], joined)

        def gathered(shapes: Mapping[str, Array], values: dict[Value, Array]) -> Array:
            parts = [values[one][:, None] if at is None else shapes[one.data.source][:, at] for one, at in pieces]
            points = np.ascontiguousarray(np.concatenate(parts, 1))
            return function(points, np.arange(points.shape[1]))

        return gathered

    def _of_node(self, name: str, anatomy: Anatomy) -> Step:
        source, own = anatomy.source, self._places(anatomy.source, anatomy.indices)
        outlines = [own[run] for run in anatomy.outlines]
        if name == "length":
            return lambda shapes, _: geometry.length(shapes[source], outlines, anatomy.closed)
        if anatomy.surface is None:
            return lambda shapes, _: geometry.enclosed_area(shapes[source], outlines)
        faces = np.ascontiguousarray(own[anatomy.surface])
        return lambda shapes, _: geometry.over_faces(shapes[source], faces, name == "volume")
