"""A graph's measures on landmarks that are already placed: its own labels, or an earlier fit's."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.checking import layout_of
from modelgraph.data.coordinates import in_world, units_of
from modelgraph.data.dataset import Dataset, Labelled, SourceData
from modelgraph.data.loading import load_dataset
from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.cases import find_cases
from modelgraph.io.folder import CASES
from modelgraph.io.landmarks import Landmarks, read_landmark_table
from modelgraph.io.landmarks.tables import axis_columns, is_from_fit, is_long, whole
from modelgraph.io.meshes import MESH_SUFFIXES
from modelgraph.io.pictures import PICTURE_SUFFIXES
from modelgraph.io.table import Table, heading, read_table
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.model import Model
from modelgraph.model.inputs import as_image, is_mirrored
from modelgraph.spec import Graph
from modelgraph.spec.values import MAX_LANDMARKS

_log = logging.getLogger("modelgraph")


class Placed(NamedTuple):
    """One case in one source."""

    points: Array
    """In the world; NaN where missing or only predicted."""
    units: str
    """`mm`, `px`, or "" if the spacing is in doubt."""


class Measured(NamedTuple):
    measures: Measures
    cases: Mapping[str, Mapping[str, Placed]]

    @property
    def header(self) -> list[str]:
        return ["case", *(name + end for name in self.measures.names for end in ("", "_unit"))]

    def rows(self) -> Iterator[list[Any]]:
        """A measure is blank where a landmark that it reads is missing, or a spacing that it needs is in doubt."""
        measures = self.measures
        for case, sources in self.cases.items():
            values = measures({name: one.points for name, one in sources.items()})
            row: list[Any] = [case]
            for name, value in measures.program.columns.items():
                own = {s: one.units for s, one in sources.items() if measures.graph.frame_of(s) in value.unit.frames}
                sound = np.isfinite(values[name]) and "" not in own.values() and len(set(own.values())) < 2
                row += [float(values[name]), measures.unit_of(value, own)] if sound else [None, None]
            yield row


def measure_labels(graph: Graph, cases: Sequence[str] | None = None) -> Measured:
    groups, dataset = resolve_groups(graph), load_dataset(graph, cases)
    if any(source.masks for source in graph.sources.values()):
        from modelgraph.data.masks import with_points

        dataset = with_points(graph, dataset)
    placed: dict[str, dict[str, Placed]] = {case: {} for case in dataset.cases}
    for name, data in dataset.sources.items():
        for case, one in data.cases.items():
            assert one.points is not None
            placed[case][name] = Placed(one.points, data.units)
    return Measured(Measures(graph, layout_of(graph, dataset), groups), placed)


def measure_table(given: Graph | Model, path: Path, cases: Sequence[str] | None = None) -> Measured:
    """`path` is a fit's landmarks.csv, or any one file that has every case's landmarks."""
    graph, model = (given.graph, given) if isinstance(given, Model) else (given, None)
    if model is None and (masked := [name for name, source in graph.sources.items() if source.masks]):
        raise InputError(f'only a model knows how the points of "{masked[0]}" join up. Give it in place of the graph.')
    found = _read(graph, model, path)
    known = dict.fromkeys(case for marks in found.values() for case in marks)
    refuse(f'{path}: has no case "{case}".{suggest(case, known)}' for case in cases or () if case not in known)
    placed: dict[str, dict[str, Placed]] = {case: {} for case in (known if cases is None else cases)}
    sources = {}
    for name, marks in found.items():
        spacings = _Spacings(graph, name, path)
        for case in filter(placed.__contains__, marks):
            placed[case][name] = spacings.placed(case, marks[case])
        first = next(iter(marks.values())).points
        refuse(
            f'{path}: case "{case}" has {len(one.points)} landmarks, but the first has {len(first)}.'
            for case, one in marks.items()
            if one.points.shape != first.shape
        )
        sources[name] = SourceData({"": Labelled(first)}, "", None if model else _faces(graph, name))
    if model:
        layout, groups = model.parts.layout, model.trained.groups
    else:
        layout, groups = layout_of(graph, Dataset(sources)), resolve_groups(graph)
    return Measured(Measures(graph, layout._replace(units={}), groups), placed)  # each case has its own units


def _faces(graph: Graph, source: str) -> Array | None:
    """Those of the graph's own meshes."""
    if not any(pattern.lower().endswith(MESH_SUFFIXES) for pattern in graph.sources[source].landmarks):
        return None
    cases = sorted(find_cases(graph.path(graph.sources[source].landmarks[0])))
    return load_dataset(graph, cases[:1]).sources[source].faces


def _read(graph: Graph, model: Model | None, path: Path) -> dict[str, dict[str, Landmarks]]:
    names = list(dict.fromkeys(graph.source_of(node) for node in graph.generic.values()))
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        table = read_table(path, is_long)
        if is_from_fit(table):
            sources = table.texts(table.column("source"))
            for row, name in enumerate(sources):
                if name not in graph.sources:
                    raise InputError(table.fault(row, f'no source is named "{name}".{suggest(name, graph.sources)}'))
            if absent := [name for name in names if name not in sources]:
                raise InputError(f'{path}: has no rows of a source "{absent[0]}".')
            return {name: _fitted(table.only(one == name for one in sources), graph, model) for name in names}
    if len(names) > 1:
        raise InputError(f"{path}: with several sources, it needs the columns case, source, node, landmark, x and y.")
    return {names[0]: read_landmark_table(path, names[0])}


def _fitted(table: Table, graph: Graph, model: Model | None) -> dict[str, Landmarks]:
    """One source's rows of `fit`'s own table. A node made from masks counts its landmarks by itself."""
    points, cases = table.numbers(axis_columns(table)[0]), table.filled(table.column("case"), "case")
    points = points[:, :2] if np.isnan(points[:, 2:]).all() else points
    predicted = np.array([text.casefold() == "predicted" for text in table.texts(table.column("evidence"))])
    if predicted.any():
        _log.warning("%s: measures that read its %d predicted landmarks are blank.", table.path, predicted.sum())
    points[predicted] = np.nan
    within = (
        {n: node.anatomy.indices for n, node in model.parts.nodes.items() if graph.generic[n].label} if model else {}
    )
    rows: dict[str, dict[int, int]] = {}
    labels = zip(table.texts(table.column("node")), table.texts(table.column("landmark")), strict=True)
    for row, (node, text) in enumerate(labels):
        if (index := whole(text)) is None or index >= (len(within[node]) if node in within else MAX_LANDMARKS):
            raise InputError(table.fault(row, f'"{text[:40]}" is not the index of a landmark.'))
        index = int(within[node][index]) if node in within else index
        if (other := rows.setdefault(cases[row], {}).setdefault(index, row)) != row:
            raise InputError(table.fault(row, f"landmark {text} is also on line {table.lines[other]}. Keep one row."))
    count = 1 + max(max(own) for own in rows.values())
    if count * len(rows) > max(100 * len(cases), MAX_LANDMARKS):
        raise InputError(f"{table.path}: landmark {count - 1} is far beyond the others.")
    found = {}
    for case, own in rows.items():
        found[case] = Landmarks(
            np.full((count, points.shape[1]), np.nan), "px" if points.shape[1] == 2 else "mm", axes="fit"
        )
        found[case].points[list(own)] = points[list(own.values())]
    return found


class _Spacings:
    """A case's spacing is the fit's, from the cases.csv beside the table; else its image's; else the graph's."""

    def __init__(self, graph: Graph, name: str, path: Path) -> None:
        self.source, self.path = graph.sources[name], path
        self.fitted: dict[str, tuple[Array, str, bool]] = {}
        """By case: the spacing, what gave it, and whether the fit doubted it."""
        if (beside := path.with_name(CASES)).is_file():
            self._read_cases(read_table(beside, lambda header: "case" in header), name)
        wanted = self.source.images and not self.fitted
        self.images = find_cases(graph.path(self.source.images or "")) if wanted else {}

    def _read_cases(self, table: Table, name: str) -> None:
        x, y, origin = (table.column(heading(f"{name}_spacing_{e}"), f"spacing_{e}") for e in ("x", "y", "from"))
        if x is not None and y is not None:
            doubts = ("spacing is in doubt" in message for message in table.texts(table.column("message")))
            rows = zip(table.numbers([x, y]), table.texts(origin), doubts, strict=True)
            self.fitted = dict(zip(table.texts(table.column("case")), rows, strict=True))

    def placed(self, case: str, marks: Landmarks) -> Placed:
        source, mirrored = self.source, is_mirrored(self.source, case)
        spacing, origin, doubted = self.fitted.get(case, (None, "", False))
        try:
            if case in self.images:
                image = as_image(self.images[case], source, case, None)
                return Placed(in_world(source, marks, image, mirrored), image.units)
            if spacing is not None and (spacing > 0).all():
                if origin != "graph" or source.spacing is None:
                    source = source.model_copy(update={"spacing": tuple(spacing)})
                doubted &= bool(np.allclose(np.resize(source.spacing or 1, 3)[:2], spacing))
            elif spacing is None and source.images and not source.images.lower().endswith(PICTURE_SUFFIXES):
                source = source.model_copy(update={"spacing": None})  # the image's header may have had another
            units = "mm" if source.spacing else units_of(source, marks)
            return Placed(in_world(source, marks, None, mirrored), "" if doubted else units)
        except InputError as error:
            raise InputError(f'{self.path}: case "{case}": {error}') from error
