"""Reading one source's images, landmarks and masks, and pairing them by case."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from modelgraph.data.coordinates import in_world, units_of
from modelgraph.data.dataset import Labelled, SourceData
from modelgraph.data.matching import alike, in_one_order
from modelgraph.errors import InputError, refuse
from modelgraph.io.cases import find_cases, loosely
from modelgraph.io.image import Image
from modelgraph.io.image_files import read_image
from modelgraph.io.landmarks import Landmarks, read_landmark_table, read_landmarks
from modelgraph.io.pictures import PICTURE_SUFFIXES
from modelgraph.model.inputs import as_image, covariates_of, is_mirrored, own_spacing
from modelgraph.parallel.threads import thread_map
from modelgraph.spec import Graph

T = TypeVar("T")


class SourceReader:
    """One source's files. Its landmarks may come in pieces, which are joined."""

    def __init__(self, graph: Graph, name: str, images: dict[str, Any] | None, points: dict[str, Any] | None) -> None:
        self.graph, self.name, self.source = graph, name, graph.sources[name]
        self.faults: list[str] = []
        self.warnings: list[str] = []
        self.covariates = covariates_of(graph) if isinstance(self.source.spacing, str) else None
        self.images = images if images is not None else self._find(self.source.images)
        self.masks = self._find(self.source.masks) if points is None else {}
        self.dimension = 2 if str(self.source.images).lower().endswith((*PICTURE_SUFFIXES, ".dcm")) else None
        self.pieces: dict[str | None, dict[str, Any]] = (
            {None: points} if points is not None else {one: self._piece(one) for one in self.source.landmarks}
        )
        patterns = [("images", self.source.images, self.images), ("masks", self.source.masks, self.masks or points)]
        refuse(
            graph.fault(("sources", name, key), f"no file matches {graph.path(pattern)}. Check the pattern and `root`.")
            for key, pattern, found in [*patterns, *(("landmarks", *piece) for piece in self.pieces.items())]
            if pattern and not found
        )
        if not self.pieces and not self.masks:
            raise InputError(graph.fault(("sources", name), "needs `landmarks` or `masks` to learn from."))
        self.labelled = {case for piece in [*self.pieces.values(), self.masks] for case in piece}

    def _find(self, pattern: str | None) -> dict[str, Any]:
        return find_cases(self.graph.path(pattern)) if pattern else {}

    def _piece(self, pattern: str) -> dict[str, Any]:
        """A table's cases take their images' names, from which a spreadsheet's may differ a little."""
        if "{case}" in pattern:
            return self._find(pattern)
        table = read_landmark_table(Path(self.graph.path(pattern)), self.name, self.dimension)
        images = self.graph.path(self.source.images or "")
        for folder in {case.rpartition("/")[0] for case in table if self.source.images} - {""}:  # as `fit` names them
            found = find_cases(images.replace("{case}", f"{folder}/{{case}}"))
            self.images |= {f"{folder}/{case}": path for case, path in found.items()}
        if table.keys() <= self.images.keys():
            return table
        files, rows = Counter(map(loosely, self.images)), Counter(map(loosely, table))
        only = {key: case for case in self.images if files[key := loosely(case)] == rows[key] == 1}
        return {case if case in self.images else only.get(loosely(case), case): one for case, one in table.items()}

    def where(self, case: str, pattern: str | None = None) -> str:
        pattern = pattern or next(iter(self.pieces), self.source.masks)
        if pattern is None:
            return "its entry in the arrays"
        path = self.graph.path(pattern)
        return path.replace("{case}", case) if "{case}" in path else f"its entry in {path}"

    def _fault(self, pattern: str | None, case: str, message: str) -> None:
        self.faults.append(f'case "{case}": {self.where(case, pattern)} {message}')

    def _each(self, work: Callable[[str], T | None], cases: Sequence[str], title: str | None = None) -> dict[str, T]:
        """Of the cases that have no fault. Only work with a title is worth threads: parsing text holds the GIL."""

        def attempt(case: str) -> T | None:
            try:
                return work(case)
            except InputError as error:
                self.faults.append(f'case "{case}": {error}')
                return None

        outcomes = thread_map(attempt, cases, title) if title else map(attempt, cases)
        return {case: one for case, one in zip(cases, outcomes, strict=True) if one is not None}

    def read(self, cases: Sequence[str]) -> SourceData:
        present = [case for case in cases if case in self.labelled]
        marks = self._landmarks(present) if self.pieces else {}
        labelled = self._each(lambda case: self._case(case, marks.get(case)), present, f"Reading {self.name}")
        units: dict[str, str] = {case: seen.units for case, one in labelled.items() if (seen := one.image or one.mask)}
        if units:
            advice = "its image has no spacing, though others have. Give the source a `spacing`."
        else:
            units = {case: "mm" if self.source.spacing else units_of(self.source, marks[case]) for case in labelled}
            advice = "its landmarks are in px, though others are in mm. Give the source its `units`."
            self._check_scales(marks)
        if len(set(units.values())) > 1:
            self.faults += [f'case "{case}": {advice}' for case, unit in units.items() if unit == "px"]
        return SourceData(labelled, next(iter(units.values()), "px"), next((m.faces for m in marks.values()), None))

    def _check_scales(self, marks: Mapping[str, Landmarks]) -> None:
        if self.source.spacing or not any(one.scale for one in marks.values()):
            return
        for case in (case for case, one in marks.items() if not one.scale):
            self._fault(None, case, "has no SCALE, though other cases have.")
        if not self.source.units:
            message = 'SCALE is applied, but TPS names no unit, so lengths say "px". If it is mm, set `units: mm`.'
            self.warnings.append(self.graph.fault(("sources", self.name), message))

    def _case(self, case: str, marks: Landmarks | None) -> Labelled | None:
        image = mask = None
        row = self.covariates.row(case) if self.covariates else {}
        if self.images or self.source.images:
            if case not in self.images and case.rpartition("#")[0] in self.images:
                raise InputError("its image has several sets of landmarks. Keep one, or leave these cases out.")
            if case not in self.images:
                where = self.where(case, self.source.images) if self.source.images else "its entry in the arrays"
                raise InputError(f"has labels but no image: {where} is missing.")
            image = as_image(self._opened(self.images[case], marks), self.source, case, None, covariates=row)
        if self.masks:
            if case not in self.masks:
                raise InputError(f"{self.where(case, self.source.masks)} is missing.")
            mask = as_image(read_image(self.masks[case], labels=True), self.source, case, None, covariates=row)
        source, seen = self.source, image or mask
        if self.covariates:
            source = source.model_copy(update={"spacing": own_spacing(source, row)})
            if not source.spacing and not (seen and seen.spacing_from):
                raise InputError(f'has no "{self.source.spacing}" in {self.covariates.table.path}.')
        if marks is None:
            return None if self.pieces else Labelled(None, image, mask)
        return Labelled(in_world(source, marks, image, is_mirrored(self.source, case)), image, mask)

    @staticmethod
    def _opened(given: Any, marks: Landmarks | None) -> Any:
        """Only its landmarks tell whether an array is a volume or a colour picture."""
        if isinstance(given, str | PathLike | Image):
            return given
        return Image.from_array(
            given, marks.points.shape[1] if marks else 2 + (np.ndim(given) > 2 and np.shape(given)[-1] > 4)
        )

    def _landmarks(self, cases: Sequence[str]) -> dict[str, Landmarks]:
        listed = self.source.indices if len(self.pieces) == 1 else {}
        pieces = []
        for pattern in self.pieces:
            fault = partial(self._fault, pattern)
            pieces.append(alike(in_one_order(self._each(partial(self._marks, pattern), cases), listed, fault), fault))
        whole = [case for case in cases if all(case in piece for piece in pieces)]
        return self._each(lambda case: _joined([piece[case] for piece in pieces]), whole)

    def _marks(self, pattern: str | None, case: str) -> Landmarks:
        if (item := self.pieces[pattern].get(case)) is None:
            raise InputError(f"{self.where(case, pattern)} is missing.")
        if isinstance(item, str | PathLike):
            item = read_landmarks(Path(item), self.dimension)
        try:
            marks = item if isinstance(item, Landmarks) else Landmarks(np.array(item, float))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.where(case, pattern)} must hold rows of numbers.") from error
        if (shape := marks.points.shape)[1:] not in ((2,), (3,)):
            raise InputError(f"{self.where(case, pattern)} must hold rows of 2 or of 3 coordinates, not {shape}.")
        if (np.abs(marks.points) > 1e12).any():
            raise InputError(f"{self.where(case, pattern)} has coordinates that are infinite, or beyond 1e12.")
        return marks


def _joined(pieces: Sequence[Landmarks]) -> Landmarks:
    if all(np.isnan(piece.points).any(1).all() for piece in pieces):
        raise InputError("all its landmarks are missing. Leave the case out.")
    if len(pieces) == 1:
        return pieces[0]
    if len({(piece.points.shape[1], piece.units, piece.axes, piece.scale) for piece in pieces}) > 1:
        raise InputError("its landmark files differ in their dimension, units or axes, so they cannot be joined.")
    firsts = np.cumsum([0, *(len(piece.points) for piece in pieces)])
    faces = [piece.faces + first for piece, first in zip(pieces, firsts, strict=False) if piece.faces is not None]
    points = np.vstack([piece.points for piece in pieces])
    return replace(pieces[0], points=points, faces=np.vstack(faces) if faces else None, names=())
