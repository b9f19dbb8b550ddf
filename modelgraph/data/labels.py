"""One source's landmarks as its files give them, in one order. Every command reads landmarks through this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from modelgraph.data.coordinates import in_ras, with_scales, without_stand_ins
from modelgraph.data.matching import Names, alike, in_one_order
from modelgraph.data.pairing import images_in_folders, in_folders, named_as_images
from modelgraph.data.tracing import Traces
from modelgraph.data.wording import listing
from modelgraph.errors import InputError
from modelgraph.io.cases import find_cases
from modelgraph.io.landmarks import LandmarkFile, Landmarks, read_cases, read_landmark_table
from modelgraph.io.landmarks.marks import Cases
from modelgraph.io.pictures import PICTURE_SUFFIXES
from modelgraph.parallel.threads import thread_map
from modelgraph.spec import Graph

T = TypeVar("T")
SAMPLED = 5  # cases in which a mesh is held against its landmarks
_NOT_CASES = ("classes.txt",)  # lies among YOLO's labels


class Labels:
    """The landmarks may come in pieces, which are joined. Faults are gathered, so that all are told at once."""

    def __init__(self, graph: Graph, name: str, images: Mapping[str, Any] | None = None) -> None:
        self.graph, self.name, self.source = graph, name, graph.sources[name]
        self.images = dict(images or {})
        """By case. A table may add some that lie in folders."""
        flat = str(self.source.images).lower().endswith((*PICTURE_SUFFIXES, ".dcm"))
        self.dimension = len(self.source.axes) if self.source.axes else 2 if flat else None
        self.traces = Traces(graph, name)
        self.pieces: dict[str | None, Mapping[str, Any]] = {}
        """By pattern, or None for arrays: each case's file, array or landmarks."""
        self.accepted: dict[str, Path] = {}
        """Files that take the place of all of a case's pieces."""
        self.cases: Cases = {}
        """What `read` gave."""
        self.samples: list[Cases] = []
        """A few cases of each piece."""
        self.faults: list[str] = []
        self.warnings: list[str] = []

    @classmethod
    def of(cls, graph: Graph, name: str, images: Mapping[str, Any] | None = None) -> "Labels":
        """Those that the graph names."""
        labels = cls(graph, name, images)
        if not labels.source.landmarks:
            return labels
        labels.accepted = find_cases(accepted := graph.path(labels.source.accepted))
        for path in map(graph.path, labels.source.landmarks):
            if "{case}" in path or not labels.accepted or Path(path).exists():
                labels.add(path)
        labels.accepted |= in_folders(accepted, {case.rpartition("/")[0] for case in labels.known} - {""})
        return labels

    def add(self, pattern: str) -> None:
        """A piece: a file for each case, or one for all."""
        if "{case}" in pattern:
            found = find_cases(pattern).items()
            self.pieces[pattern] = {case: path for case, path in found if path.name not in _NOT_CASES}
            return
        table = read_landmark_table(Path(pattern), self.name, self.dimension)
        if self.source.images:
            self.images |= images_in_folders(table, self.graph.path(self.source.images), self.images)
        self.pieces[pattern] = named_as_images(table, self.images)

    @property
    def known(self) -> list[str]:
        return list(dict.fromkeys(case for piece in [*self.pieces.values(), self.accepted] for case in piece))

    def each(self, work: Callable[[str], T | None], cases: Iterable[str], title: str | None = None) -> dict[str, T]:
        """Of the cases that have no fault. Only work with a title is worth threads: parsing text holds the GIL."""

        def attempt(case: str) -> T | None:
            try:
                return work(case)
            except InputError as error:
                self.faults += [f'case "{case}": {error.faults[0]}', *error.faults[1:]]
                return None

        cases = list(cases)
        outcomes = thread_map(attempt, cases, title) if title else map(attempt, cases)
        return {case: one for case, one in zip(cases, outcomes, strict=True) if one is not None}

    def warn(self, message: str) -> None:
        self.warnings.append(self.graph.fault(("sources", self.name), message))

    def read(self, cases: Sequence[str], names: Names | None = None, keep_empty: bool = False) -> Cases:
        """Cases on which nothing is placed yet are left out, unless `keep_empty`. `names` replace the source's."""
        own = [case for case in cases if case not in self.accepted]
        pieces = {pattern: self.piece(pattern, own) for pattern in self.pieces}
        own = [case for case in own if all(case in piece for piece in pieces.values())]
        empty = {case for case in own if not keep_empty and all(_is_empty(p[case]) for p in pieces.values())}
        if empty:
            self.warn(f"no landmark is placed in {listing(sorted(empty))}, so these cases are left out.")
        found = self._joined_in_order(pieces, [case for case in own if case not in empty], names)
        count = self.traces.count or next((len(marks.points) for marks in found.values()), 0)
        found = self.traces.with_clicks(found, self.warn)
        found |= self.each(partial(self._accepted, count), (case for case in cases if case in self.accepted))
        self.source, found, warning = with_scales(self.source, found, bool(self.images))
        if warning:
            self.warn(warning)
        self.cases = {case: found[case] for case in cases if case in found}
        return self.cases

    def _joined_in_order(self, pieces: Mapping[str | None, Cases], cases: list[str], names: Names | None) -> Cases:
        names = names or (self.source.names if len(pieces) == 1 else ())
        ordered, first = [], 0
        for pattern, piece in pieces.items():
            fault = partial(self._fault, pattern)
            piece = self.traces.without_clicks({case: piece[case] for case in cases}, first)
            ordered.append(piece := alike(in_one_order(piece, names, fault), fault))
            first += next((len(marks.points) for marks in piece.values()), 0)
        self.samples = [dict(islice(piece.items(), SAMPLED)) for piece in ordered]
        whole = (case for case in cases if all(case in piece for piece in ordered))
        return self.each(lambda case: self._joined([piece[case] for piece in ordered]), whole)

    def _fault(self, pattern: str | None, case: str, message: str) -> None:
        self.faults.append(f'case "{case}": {place_of(case, pattern)} {message}')

    def piece(self, pattern: str | None, cases: Sequence[str]) -> Cases:
        """As its files have them, in any order and number."""
        items = self.pieces[pattern]
        # YOLO's tools write an empty file for an image that has no object.
        blank = {case for case in cases if str(pattern).endswith(".txt") and _is_blank(items.get(case))}
        found = self.each(partial(self._marks, pattern), (case for case in cases if case not in blank))
        if any(marks.units == "fraction" for marks in found.values()):
            return found | dict.fromkeys(blank, _NOTHING)
        return found | self.each(partial(self._marks, pattern), blank)

    def _marks(self, pattern: str | None, case: str) -> Landmarks:
        if (item := self.pieces[pattern].get(case)) is None:
            raise InputError(f"{place_of(case, pattern)} is missing.")
        if isinstance(item, str | PathLike):
            item = self._file(Path(item))
        try:
            marks = item if isinstance(item, Landmarks) else Landmarks(np.array(item, float))
        except (TypeError, ValueError) as error:
            raise InputError(f"{place_of(case, pattern)} must hold rows of numbers.") from error
        if (shape := marks.points.shape)[1:] not in ((2,), (3,)):
            raise InputError(f"{place_of(case, pattern)} must hold rows of 2 or of 3 coordinates, not {shape}.")
        marks = without_stand_ins(self.source, marks)
        if (np.abs(marks.points) > 1e12).any():
            raise InputError(f"{place_of(case, pattern)} has coordinates that are infinite, or beyond 1e12.")
        return marks

    def _file(self, path: Path) -> Landmarks:
        return next(iter(read_cases(LandmarkFile(path, False, self.name, self.dimension)).values()), _NOTHING)

    def _accepted(self, count: int, case: str) -> Landmarks | None:
        """`count` is that of the other cases' landmarks. A fit gives none after the last that a node has."""
        if _is_empty(marks := self._file(self.accepted[case])):
            return None
        if 0 < count < len(marks.points):
            raise InputError(f"{self.accepted[case]} has {len(marks.points)} landmarks, but other cases have {count}.")
        points = np.pad(marks.points, ((0, max(count - len(marks.points), 0)), (0, 0)), constant_values=np.nan)
        entry = next((piece.get(case) for piece in self.pieces.values()), None)
        return replace(marks, points=points, scale=getattr(entry, "scale", None))

    def _joined(self, pieces: Sequence[Landmarks]) -> Landmarks:
        if len(pieces) == 1:
            return pieces[0]
        if len({piece.axes for piece in pieces}) > 1 and any(piece.says_space for piece in pieces):
            pieces = [in_ras(self.source, piece) for piece in pieces]
        if len({(piece.points.shape[1], piece.units, piece.axes, piece.scale) for piece in pieces}) > 1:
            raise InputError("its landmark files differ in their dimension, units or axes, so they cannot be joined.")
        firsts = np.cumsum([0, *(len(piece.points) for piece in pieces)])
        faces = [piece.faces + first for piece, first in zip(pieces, firsts, strict=False) if piece.faces is not None]
        points = np.vstack([piece.points for piece in pieces])
        return replace(pieces[0], points=points, faces=np.vstack(faces) if faces else None, names=())


_NOTHING = Landmarks(np.zeros((0, 2)))


def place_of(case: str, pattern: str | None) -> str:
    """Where a case's labels or image are, for a message."""
    if pattern is None:
        return "its entry in the arrays"
    return pattern.replace("{case}", case) if "{case}" in pattern else f"its entry in {pattern}"


def _is_empty(marks: Landmarks) -> bool:
    return bool(np.isnan(marks.points.sum(1)).all())


def _is_blank(path: Any) -> bool:
    return isinstance(path, Path) and path.is_file() and path.stat().st_size <= 2
