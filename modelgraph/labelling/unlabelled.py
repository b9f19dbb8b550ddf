"""A session over the images that a graph's patterns match, before any model has seen them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from modelgraph.errors import InputError, refuse
from modelgraph.io.cases import find_cases
from modelgraph.io.image import Image
from modelgraph.labelling.session import Case, Session
from modelgraph.measures.measuring import Measures
from modelgraph.model import Points, Result
from modelgraph.model.inputs import as_image, covariates_of
from modelgraph.model.record import CaseRecord
from modelgraph.report.views import case_key
from modelgraph.spec import Graph


class ImageSession(Session):
    mode = "label"

    def __init__(self, measures: Measures, cases: list[Case], counts: Mapping[str, int]) -> None:
        """`counts` are each source's landmarks."""
        super().__init__(measures, cases)
        self.graph, self.counts, self.covariates = measures.graph, counts, covariates_of(measures.graph)
        self.labelled: set[int] = set()

    def read(self, case: Case) -> dict[str, Image]:
        row, dimensions = self.covariates.row(case.name) if self.covariates else None, self.views.layout.dimensions
        return {
            name: as_image(path, self.graph.sources[name], case.name, dimensions[name], covariates=row)
            for name, path in case.paths.items()
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        for number, case in enumerate(self.cases):
            yield {"name": case.name, "key": case_key(*case), "status": self.state(number)}

    def state(self, number: int) -> str:
        return "labelled" if number in self.labelled else "todo"

    def failure(self, number: int) -> dict[str, Any] | None:
        """What the page is told of a case whose image cannot be read."""
        case = self.case(number)
        try:
            self.shown(number)
        except InputError as error:
            return {"row": self.views.row(self.unreadable(case, error))}
        return None

    def unplaced(self, number: int) -> CaseRecord:
        sources = {}
        for name, dimension in self.views.layout.dimensions.items():
            unknown = np.full((self.counts[name], dimension, dimension), np.nan)
            sources[name] = Points(unknown[:, 0], np.full(len(unknown), "seen"), unknown, unknown[:, 0, 0])
        case = self.case(number)
        return CaseRecord.of(case.name, Result(sources, {}, self.shown(number).images, (), doubt=np.nan), case.paths)


def cases_of(graph: Graph) -> list[Case]:
    used = {graph.source_of(node) for node in graph.generic.values()}
    patterns = {name: graph.path(one.images) for name, one in graph.sources.items() if name in used and one.images}
    if not patterns:
        raise InputError(graph.fault(("sources",), "none has `images`, so there is nothing to label."))
    found = {name: find_cases(pattern) for name, pattern in patterns.items()}
    refuse(
        graph.fault(("sources", name, "images"), f"no file matches {patterns[name]}. Check the pattern and `root`.")
        for name in found
        if not found[name]
    )
    names = sorted({case for paths in found.values() for case in paths})
    return [Case(case, {name: str(paths[case]) for name, paths in found.items() if case in paths}) for case in names]


def dimension_of(graph: Graph, source: str, cases: list[Case]) -> int:
    """That of the first image that can be read."""
    faults = []
    for case in (case for case in cases if source in case.paths):
        try:
            return as_image(case.paths[source], graph.sources[source], case.name, None).dimension
        except InputError as error:
            faults += error.faults
    raise InputError("no image can be read.", *faults[:3])
