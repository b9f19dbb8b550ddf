"""A graph's measures, bound to its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError, refuse
from modelgraph.measures.calculation import Calculation, Sizes, reads_of
from modelgraph.measures.geometry import has_volume
from modelgraph.shape.anatomy import Anatomy, Layout
from modelgraph.spec import Graph
from modelgraph.spec.functions import Pick, Value, stated_units
from modelgraph.spec.measures import Program
from modelgraph.spec.naming import Facts

Groups = Mapping[str, tuple[str, Array]]


class Measures:
    """Call it with `{source: (..., n, d) world points}`. A measure is NaN where a landmark that it reads is.

    A class comes as a number, which `category` names.
    """

    def __init__(self, graph: Graph, layout: Layout, groups: Groups) -> None:
        self.graph, self.layout = graph, layout
        nodes = {name: _pick(name, anatomy) for name, anatomy in layout.anatomies.items()}
        picks = {name: Pick(source, tuple(indices.tolist())) for name, (source, indices) in groups.items()}
        self.program = Program(graph, Facts(nodes, picks, layout.dimensions, layout.units))
        refuse(graph.fault(*fault) for fault in self.program.faults)
        columns = self.program.columns
        self.names, self.definitions = list(columns), self.program.definitions
        self._stated = {value: stated_units(value) for value in columns.values()}
        self.units = self.units_in(layout.units)
        self.reads = {name: reads_of([value]) for name, value in columns.items()}
        self._calculation = Calculation(list(columns.values()), layout.anatomies)

    def units_in(self, units: Mapping[str, str]) -> dict[str, str]:
        """Each measure's unit when the sources are in these."""
        return {name: self.unit_of(value, units) for name, value in self.program.columns.items()}

    def unit_of(self, value: Value, units: Mapping[str, str]) -> str:
        """What is made from measures with a stated unit keeps it if it is of their kind, and else has none."""
        if value.kind == "class":
            return ""
        if stated := self._stated[value] if value in self._stated else stated_units(value):
            kinds = {(step.data, step.unit.powers) for step in stated}
            return stated[0].data if kinds == {(stated[0].data, value.unit.powers)} else ""
        return value.unit.written(next(iter(self._lengths(value, units)), "px"))

    def _lengths(self, value: Value, units: Mapping[str, str]) -> set[str]:
        return {unit for source, unit in units.items() if self.graph.frame_of(source) in value.unit.frames}

    def has_scale(self, name: str, units: Mapping[str, str]) -> bool:
        """Whether sources in these units, of which "" is one in doubt, give the measure the lengths that it needs."""
        value = self.program.columns[name]
        lengths = self._lengths(value, units)
        in_pixels = any("px" in self._lengths(step, units) for step in self._stated[value])
        return "" not in lengths and len(lengths) < 2 and not in_pixels

    def category(self, name: str, number: float) -> str:
        return self.program.columns[name].data[int(number)] if np.isfinite(number) else ""

    def exact(
        self, points: Mapping[str, Array], units: Mapping[str, str], sizes: Sizes | None = None
    ) -> dict[str, float]:
        """Of one case's labels. NaN also where a spacing is lacking."""
        values = self(points, sizes).items()
        return {name: float(value) if self.has_scale(name, units) else np.nan for name, value in values}

    def exact_cells(self, values: Mapping[str, float], units: Mapping[str, str]) -> dict[str, Any]:
        """By column, for values that have no uncertainty. Blanks are None."""
        cells: dict[str, Any] = {}
        for name, unit in self.units_in(units).items():
            value, definition = values.get(name, np.nan), self.definitions[name]
            own: dict[str, Any] = {"": self.category(name, value)} if definition.classes else {"": value, "_unit": unit}
            if definition.normal:
                own["_abnormal"] = int(definition.is_abnormal(value))
            cells |= {name + end: cell if np.isfinite(value) else None for end, cell in own.items()}
        return cells

    def __call__(self, points: Mapping[str, Array], sizes: Sizes | None = None) -> dict[str, Array]:
        leading = np.broadcast_shapes(*(np.shape(shapes)[:-2] for shapes in points.values()))
        rows = {}
        for source in self._calculation.reads or points:
            if source in points:
                shapes = np.asarray(points[source], float)
            else:
                shapes = np.full((self._calculation.reads[source][-1] + 1, self.layout.dimensions[source]), np.nan)
            self._check(source, shapes)
            if shapes.shape[:-2] != leading:
                shapes = np.broadcast_to(shapes, (*leading, *shapes.shape[-2:]))
            rows[source] = np.require(shapes.reshape(-1, *shapes.shape[-2:]), requirements=["C", "W"])
        values = zip(self.names, self._calculation(rows, sizes), strict=True)
        return {name: np.where(np.isfinite(value), value, np.nan).reshape(leading) for name, value in values}

    def _check(self, source: str, shapes: Array) -> None:
        """The kernels trust their indices."""
        last, dimension = self._calculation.reads.get(source, [0])[-1], self.layout.dimensions[source]
        if shapes.ndim < 2 or shapes.shape[-2] <= last or shapes.shape[-1] != dimension:
            needed = f'landmark {last} of "{source}" in {dimension}D'
            raise InputError(f"the measures read {needed}, but the points given are {shapes.shape}.")


def _pick(name: str, anatomy: Anatomy) -> Pick:
    faces = anatomy.surface
    forms = {
        "length": len(anatomy.outlines) > 0,
        "area": faces is not None or (len(anatomy.outlines) > 0 and anatomy.closed),
        "volume": faces is not None and has_volume(faces),
    }
    return Pick(anatomy.source, tuple(anatomy.indices.tolist()), name, frozenset(f for f in forms if forms[f]))
