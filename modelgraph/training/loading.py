"""Reading a graph's data from files or arrays, with every fault told at once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from modelgraph.errors import InputError, refuse, suggest
from modelgraph.io.cases import find_cases
from modelgraph.io.landmarks import Landmarks, read_landmark_table, read_landmarks
from modelgraph.model.inputs import as_image, is_mirrored
from modelgraph.parallel import spread
from modelgraph.spec import Graph
from modelgraph.training.dataset import Dataset, Labelled, SourceData


def load_dataset(
    graph: Graph, cases: Iterable[str] | None = None, images: Any = None, landmarks: Any = None
) -> Dataset:
    """`images` and `landmarks` stand in for the files: a sequence or `{case: …}`, or `{source: one of these}`."""
    used = {graph.source_of(node) for node in graph.generic.values()}
    given_images, given_landmarks = _by_source(graph, images), _by_source(graph, landmarks)
    readers = [
        _Reader(graph, name, given_images.get(name), given_landmarks.get(name))
        for name in graph.sources
        if name in used
    ]
    labelled = sorted({case for reader in readers for case in reader.labelled})
    wanted = labelled if cases is None else sorted(set(map(str, cases)))
    faults = [
        f'case "{case}": has no labels, as {readers[0].where(case)} is missing.{suggest(case, labelled[:2000])}'
        for case in sorted(set(wanted) - set(labelled))
    ]
    sources = {reader.name: reader.read(wanted, faults) for reader in readers}
    refuse(faults)
    for name, source in sources.items():
        if not source.cases:
            raise InputError(graph.fault(("sources", name), "none of the cases is in this source."))
    return Dataset(sources)


def _by_source(graph: Graph, given: Any) -> dict[str, dict[str, Any]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not given.keys() <= graph.sources.keys():
        if len(graph.sources) > 1:
            raise InputError(f"the graph has several sources, so give arrays by source: {', '.join(graph.sources)}.")
        given = dict.fromkeys(graph.sources, given)
    return {
        name: {str(c): item for c, item in (items.items() if isinstance(items, Mapping) else enumerate(items))}
        for name, items in given.items()
    }


class _Reader:
    def __init__(self, graph: Graph, name: str, images: dict[str, Any] | None, points: dict[str, Any] | None) -> None:
        self.graph, self.name, self.source = graph, name, graph.sources[name]
        self.images = images if images is not None else self._find("images", self.source.images)
        self.masks = self._find("masks", self.source.masks)
        self.pieces = [points] if points is not None else list(map(self._piece, self.source.landmarks))
        if not self.pieces and not self.masks:
            raise InputError(graph.fault(("sources", name), "needs `landmarks` or `masks` to learn from."))
        self.labelled = {case for piece in [*self.pieces, self.masks] for case in piece}

    def _find(self, key: str, pattern: str | None) -> dict[str, Any]:
        found = find_cases(self.graph.path(pattern)) if pattern else {}
        if pattern and not found:
            message = f"no file matches {self.graph.path(pattern)}. Check the pattern and `root`."
            raise InputError(self.graph.fault(("sources", self.name, key), message))
        return found

    def _piece(self, pattern: str) -> dict[str, Any]:
        if "{case}" in pattern:
            return self._find("landmarks", pattern)
        return read_landmark_table(Path(self.graph.path(pattern)))

    def where(self, case: str, pattern: str | None = None) -> str:
        pattern = pattern or self.source.masks or next(iter(self.source.landmarks), None)
        if pattern is None:
            return "its entry in the arrays"
        path = self.graph.path(pattern)
        return path.replace("{case}", case) if "{case}" in path else f"its entry in {path}"

    def read(self, cases: Sequence[str], faults: list[str]) -> SourceData:
        def attempt(case: str) -> tuple[Labelled, Landmarks | None] | str:
            try:
                return self._case(case)
            except InputError as error:
                return f'case "{case}": {error}'

        present = [case for case in cases if case in self.labelled]
        outcomes = dict(zip(present, spread(attempt, present, f"Reading {self.name}"), strict=True))
        faults += [outcome for outcome in outcomes.values() if isinstance(outcome, str)]
        read = {case: outcome for case, outcome in outcomes.items() if not isinstance(outcome, str)}
        labelled = {case: one for case, (one, _) in read.items()}
        faults += self._unlike(labelled)
        first, marks = next(iter(read.values()), (Labelled(None), None))
        seen = first.image or first.mask
        units = seen.units if seen else self._units(marks)
        return SourceData(labelled, units, marks.faces if marks else None)

    def _units(self, marks: Landmarks | None) -> str:
        stated = self.source.units or (marks and marks.units) or "px"
        return "mm" if self.source.spacing else stated

    def _unlike(self, cases: dict[str, Labelled]) -> Iterable[str]:
        shapes = {case: one.points.shape for case, one in cases.items() if one.points is not None}
        for usual, _ in Counter(shapes.values()).most_common(1):
            for case, shape in shapes.items():
                if shape != usual:
                    yield (
                        f'case "{case}": {self.where(case)} has {shape[0]} landmarks in {shape[1]}D, '
                        f"but most cases have {usual[0]} in {usual[1]}D."
                    )
        units = {case: one.image.units for case, one in cases.items() if one.image}
        if len(set(units.values())) > 1:
            bare = next(case for case, unit in units.items() if unit == "px")
            yield f'case "{bare}": its image has no spacing, though others have. Give the source a `spacing`.'

    def _case(self, case: str) -> tuple[Labelled, Landmarks | None]:
        marks = self._landmarks(case) if self.pieces else None
        dimension = marks.points.shape[1] if marks else None
        mask = as_image(self.masks[case], self.source, case, dimension) if self.masks else None
        image = None
        if self.images or self.source.images:
            if case not in self.images:
                raise InputError(f"has labels but no image: {self.where(case, self.source.images)} is missing.")
            image = as_image(self.images[case], self.source, case, dimension)
        return Labelled(self._in_world(case, marks, image) if marks else None, image, mask), marks

    def _landmarks(self, case: str) -> Landmarks:
        pieces = []
        for piece, pattern in zip(self.pieces, [*self.source.landmarks, None], strict=False):
            if case not in piece:
                raise InputError(f"{self.where(case, pattern)} is missing.")
            item = read_landmarks(piece[case]) if isinstance(piece[case], Path) else piece[case]
            pieces.append(item if isinstance(item, Landmarks) else Landmarks(np.array(item, float)))
        for piece_marks in pieces:
            shape = piece_marks.points.shape
            if len(shape) != 2 or shape[1] not in (2, 3) or shape[1] != pieces[0].points.shape[1] or not shape[0]:
                raise InputError(f"{self.where(case)} must hold rows of 2 or of 3 coordinates, not {shape}.")
            if np.isinf(piece_marks.points).any() or np.isnan(piece_marks.points).all():
                raise InputError(f"{self.where(case)} has infinite coordinates, or none at all.")
        firsts = np.cumsum([0, *(len(p.points) for p in pieces)])
        faces = [p.faces + first for p, first in zip(pieces, firsts, strict=False) if p.faces is not None]
        return Landmarks(np.vstack([p.points for p in pieces]), pieces[0].units, np.vstack(faces) if faces else None)

    def _in_world(self, case: str, marks: Landmarks, image: Any) -> Any:
        source, points = self.source, marks.points.copy()
        points[np.isnan(points).any(1)] = np.nan
        in_mm = (source.units or marks.units) == "mm"
        flip = np.array([-1.0 if is_mirrored(source, case) else 1.0, 1, 1])[: points.shape[1]]
        if image is None:
            return flip * (points if in_mm else (points - source.origin) * np.array(source.spacing or 1))
        if in_mm and not image.spacing_from:
            raise InputError("its landmarks are in mm, but its image has no spacing. Give the source a `spacing`.")
        if in_mm:
            return flip * points
        return (points - source.origin) @ image.affine[:-1, :-1].T + image.affine[:-1, -1]
