"""A graph's measures on landmarks that are already placed: its own labels, or an earlier fit's."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.audit.conventions import misread, stand_ins, with_stand_ins
from modelgraph.data.checking import layout_of
from modelgraph.data.coordinates import Placed, placed
from modelgraph.data.dataset import Dataset, Labelled, SourceData, subjects_of
from modelgraph.data.labels import Labels
from modelgraph.data.loading import load_dataset
from modelgraph.data.results import fitted_mirrored, fitted_spacings
from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.cases import find_cases
from modelgraph.io.image import Image
from modelgraph.io.landmarks import LandmarkFile, Landmarks
from modelgraph.io.landmarks.marks import Cases
from modelgraph.io.landmarks.tables.results import by_index, is_from_fit, rows_of_source
from modelgraph.io.meshes import MESH_SUFFIXES
from modelgraph.io.pictures import PICTURE_SUFFIXES
from modelgraph.io.table import NotATable, Table
from modelgraph.measures.groups import resolve_groups
from modelgraph.measures.measuring import Measures
from modelgraph.measures.sums import Addend, sum_rows, summed_names
from modelgraph.model import Model
from modelgraph.model.inputs import Row, as_image, covariates_of
from modelgraph.shape.pose import MIRROR
from modelgraph.spec import Graph

SAMPLED = 20  # of the graph's own cases, which tell the names and faces of its landmarks
_log = logging.getLogger("modelgraph")


class Measured(NamedTuple):
    measures: Measures
    cases: Mapping[str, Mapping[str, Placed]]

    def _values(self) -> Iterator[tuple[str, dict[str, float], dict[str, str]]]:
        """A measure is NaN where a landmark that it reads is missing, or a spacing that it needs is in doubt."""
        for case, sources in self.cases.items():
            units = {name: one.units for name, one in sources.items()}
            yield case, self.measures.exact({name: one.points for name, one in sources.items()}, units), units

    def table(self) -> Iterator[list[Any]]:
        """A header, and a row for each case."""
        yield ["case", *self.measures.exact_cells({}, {})]
        for case, values, units in self._values():
            yield [case, *self.measures.exact_cells(values, units).values()]

    def sums(self) -> Iterator[list[Any]]:
        """A header, and a row for each subject."""
        graph, addends = self.measures.graph, []
        if not (names := summed_names(self.measures)):
            raise InputError(graph.fault(("measures",), "none has `sum: true`."))
        for subject, (_, values, units) in zip(subjects_of(graph, list(self.cases)), self._values(), strict=True):
            written = self.measures.units_in(units)
            addends.append(Addend(subject, "ok", {n: (values[n], np.nan, np.nan, written[n]) for n in names}))
        return sum_rows(names, addends)


def measure_labels(graph: Graph, cases: Sequence[str] | None = None) -> Measured:
    groups, dataset = resolve_groups(graph), load_dataset(graph, cases)
    if any(source.masks for source in graph.sources.values()):
        from modelgraph.data.masks import with_points

        dataset = with_points(graph, dataset)
    found: dict[str, dict[str, Placed]] = {case: {} for case in dataset.cases}
    for name, data in dataset.sources.items():
        for case, one in data.cases.items():
            assert one.points is not None
            found[case][name] = Placed(one.points, data.units)
    return Measured(Measures(graph, layout_of(graph, dataset), groups), found)


def measure_table(given: Graph | Model, path: Path, cases: Sequence[str] | None = None) -> Measured:
    """`path` is a fit's landmarks.csv, or is read as the source's `landmarks` would be."""
    graph, model = (given.graph, given) if isinstance(given, Model) else (given, None)
    if model is None and (masked := [name for name, source in graph.sources.items() if source.masks]):
        raise InputError(f'only a model knows how the points of "{masked[0]}" join up. Give it in place of the graph.')
    readers = _readers(graph, model, path)
    known = dict.fromkeys(case for labels in readers for case in labels.known)
    refuse(f'{path}: has no case "{case}".{suggest(case, known)}' for case in cases or () if case not in known)
    found: dict[str, dict[str, Placed]] = {case: {} for case in (known if cases is None else cases)}
    sources = {}
    for labels in readers:
        own = _placed(labels, path, [case for case in labels.known if case in found])
        for case, one in own.items():
            found[case][labels.name] = one
        if own and not model:
            meshes = any(pattern.lower().endswith(MESH_SUFFIXES) for pattern in labels.source.landmarks)
            faces = next((one.faces for one in _own_labels(graph, labels.name).values()), None) if meshes else None
            sources[labels.name] = SourceData({"": Labelled(next(iter(own.values())).points)}, "", faces)
        elif not model:
            raise InputError(f'{path}: none of the cases is in the source "{labels.name}".')
    if model:
        layout, groups = model.parts.layout, model.trained.groups
    else:
        layout, groups = layout_of(graph, Dataset(sources)), resolve_groups(graph)
    return Measured(Measures(graph, layout._replace(units={}), groups), found)  # each case has its own units


def _own_labels(graph: Graph, source: str) -> Cases:
    """A few, if they are at hand."""
    with suppress(InputError):
        labels = Labels.of(graph, source)
        return labels.read(labels.known[:SAMPLED])
    return {}


def _readers(graph: Graph, model: Model | None, path: Path) -> list[Labels]:
    names = list(dict.fromkeys(graph.source_of(node) for node in graph.generic.values()))
    patterns = {name: graph.sources[name].images for name in names}
    readers = [Labels(graph, name, find_cases(graph.path(own)) if own else {}) for name, own in patterns.items()]
    table = None
    if path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx") and path.is_file():
        with suppress(NotATable):
            table = LandmarkFile(path).table
    if table and is_from_fit(table):
        for row, name in enumerate(table.texts(table.column("source"))):
            if name not in graph.sources:
                raise InputError(table.fault(row, f'no source is named "{name}".{suggest(name, graph.sources)}'))
        for labels in readers:
            labels.pieces[str(path)] = _fitted(rows_of_source(table, labels.name), model)
    elif len(readers) > 1:
        raise InputError(f"{path}: with several sources, it needs the columns case, source, node, landmark, x and y.")
    else:
        readers[0].add(str(path))
        if not readers[0].known:
            raise InputError(f"no file matches {path}.")
    return readers


def _fitted(table: Table, model: Model | None) -> Cases:
    """One source's rows of `fit`'s own table. A node made from masks counts its landmarks by itself."""
    predicted = np.array([text.casefold() == "predicted" for text in table.texts(table.column("evidence"))])
    if predicted.any():
        _log.warning("%s: measures that read its %d predicted landmarks are blank.", table.path, predicted.sum())
    within: dict[str, Array] = {}
    if model:
        within = {n: node.anatomy.indices for n, node in model.parts.nodes.items() if model.graph.generic[n].label}
    return by_index(table, within, left_out=predicted)


def _placed(labels: Labels, path: Path, cases: Sequence[str]) -> dict[str, Placed]:
    """With no `names` in the graph, those of its own labels give the order."""
    graph, names = labels.graph, None
    fitted = all(getattr(marks, "axes", "") == "fit" for piece in labels.pieces.values() for marks in piece.values())
    if not fitted and not labels.source.names:
        names = next((marks.names for marks in _own_labels(graph, labels.name).values()), None)
    found = labels.read(cases, names, keep_empty=True)
    spacings = _Spacings(labels, path)
    own = labels.each(lambda case: spacings.placed(case, found[case]), found)
    refuse(labels.faults or _misread(labels, spacings, path))
    for warning in labels.warnings:
        _log.warning("warning: %s", warning)
    points = labels.traces.resampled(found, {case: one.points for case, one in own.items()})
    mirrored = fitted_mirrored(path, labels.name) if fitted else set()
    flipped = {case: points[case] * MIRROR[: points[case].shape[1]] for case in mirrored & own.keys()}
    return {case: Placed(flipped.get(case, points[case]), one.units) for case, one in own.items()}


def _misread(labels: Labels, spacings: "_Spacings", path: Path) -> list[str]:
    """Sure faults of convention. These landmarks may be of any shape, so they are not audited as labels are."""
    shown = [case for case, marks in labels.cases.items() if case in spacings.images and marks.axes != "fit"]
    images = {case: spacings.image(case) for case in shown[:SAMPLED] if not np.isnan(labels.cases[case].points).all()}
    findings = misread(labels.source, {case: labels.cases[case] for case in images}, images)
    sure = (one for one in with_stand_ins(list(findings), stand_ins(labels.cases)) if one.sure)
    return [f"{path}: " + f'case "{one.case}": ' * bool(one.case) + one.text for one in sure]


class _Spacings:
    """A case's spacing is the fit's, from the cases.csv beside the table; else as the graph's own cases have theirs."""

    def __init__(self, labels: Labels, path: Path) -> None:
        self.source, self.fitted = labels.source, fitted_spacings(path, labels.name)
        self.images = {} if self.fitted else labels.images
        wanted = isinstance(self.source.spacing, str) and not self.fitted
        self.covariates = covariates_of(labels.graph) if wanted else None

    def _row(self, case: str) -> Row:
        return self.covariates.row(case) if self.covariates else {}

    def image(self, case: str) -> Image:
        return as_image(self.images[case], self.source, case, None, covariates=self._row(case))

    def placed(self, case: str, marks: Landmarks) -> Placed:
        source, row = self.source, self._row(case)
        if case in self.images:
            return placed(source, case, marks, self.image(case), row)._replace(image=None)
        spacing, origin, doubted = self.fitted.get(case, (None, "", False))
        if spacing is not None and (spacing > 0).all():
            if origin != "graph" or source.nominal_spacing is None:
                source = source.model_copy(update={"spacing": tuple(spacing)})
            doubted &= bool(np.allclose(np.resize(source.nominal_spacing or 1, 3)[:2], spacing))
        elif spacing is None and not row and source.images and not source.images.lower().endswith(PICTURE_SUFFIXES):
            source = source.model_copy(update={"spacing": None})  # the image's header may have had another
        found = placed(source, case, marks, None, row)
        return found._replace(units="") if doubted else found
