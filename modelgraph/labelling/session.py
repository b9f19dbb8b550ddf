"""What `label` and `review` share: the open cases' images, and fits as the page reads them."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.image import Image
from modelgraph.labelling.messages import Decision, Design, Refit
from modelgraph.measures.measuring import Measures
from modelgraph.model import Model, Result
from modelgraph.model.record import CaseRecord
from modelgraph.report.cases import Entry
from modelgraph.report.embedding import listed
from modelgraph.report.panes import Pane, sampled, slices, voxel_steps, whole, whole_volume, window
from modelgraph.report.template import rendered
from modelgraph.report.views import Pins, Views

OPEN_CASES = 2  # whose images stay in memory
T = TypeVar("T")


class Case(NamedTuple):
    name: str
    paths: Mapping[str, str]
    """Each source's image."""


class Shown(NamedTuple):
    """A case's images, by source."""

    images: dict[str, Image]
    panes: dict[str, list[Pane]]
    windows: dict[str, tuple[float, float]]


class Session(ABC):
    """The page names a case by its place in `cases`, so it can reach no other file."""

    mode: str

    def __init__(self, measures: Measures, cases: Sequence[Case], model: Model | None = None) -> None:
        self.views, self.cases = Views(measures, listed, model=model), cases
        self.shown = lru_cache(OPEN_CASES)(self._show)

    @abstractmethod
    def rows(self) -> Iterable[dict[str, Any]]: ...

    @abstractmethod
    def read(self, case: Case) -> dict[str, Image]: ...

    @abstractmethod
    def open(self, number: int) -> dict[str, Any]:
        """The case as it is on disk, with its `revision`."""

    @abstractmethod
    def refit(self, number: int, request: Refit) -> dict[str, Any]: ...

    def decide(self, number: int, decision: Decision) -> dict[str, Any]:
        """Gives the case's new row, once it is on disk."""
        raise InputError("there is no graph yet.")

    def with_graph(self, number: int, design: Design) -> "Session":
        raise InputError("there is a graph already. Reload the page to go on with it.")

    def add_labels(self) -> dict[str, Any]:
        raise InputError("only a review has cases to add.")

    def status(self) -> dict[str, Any]:
        return {}

    def close(self) -> None:
        self.shown.cache_clear()

    def about(self) -> dict[str, Any]:
        return self.views.about(["fit"]) | {"designing": False}

    def page(self) -> bytes:
        about = self.about()
        values = {"title": self.views.graph.name, "note": "", "graphs": [about], "designing": about["designing"]}
        return "".join(rendered("live.html", self.mode, entries=map(Entry, self.rows()), **values)).encode(
            errors="replace"
        )

    def case(self, number: int) -> Case:
        return _item(self.cases, number, "case")

    def _show(self, number: int) -> Shown:
        shown = Shown(self.read(self.case(number)), {}, {})
        for source, image in shown.images.items():
            panes = [whole(image.pixels.shape)] if image.dimension == 2 else whole_volume(image)
            shown.panes[source], shown.windows[source] = panes, window([_plane(image, pane) for pane in panes])
        return shown

    def plane(self, number: int, source: int, pane: int, level: int) -> Array:
        """At the image's own resolution and in its own values."""
        shown, name = self.shown(number), _item(self.views.sources, source, "source")
        chosen = _item(shown.panes.get(name, []), pane, "pane")
        return _plane(shown.images[name], chosen._replace(level=_item(chosen.levels, level, "slice")))

    def pins(self, number: int, request: Refit) -> Pins:
        """With each source by its name."""
        images, pins = self.shown(number).images, []
        for place, index, point in request.pins:
            source = _item(self.views.sources, place, "source")
            shown = source in images or not self.views.graph.sources[source].images or not images
            if not shown or (point is not None and len(point) != self.views.layout.dimensions[source]):
                raise InputError(f'the pin of landmark {index} is not a point of an image of "{source}".')
            pins.append([source, index, point])
        return pins

    def fit(self, model: Model, number: int, pins: Pins, exclude: Iterable[str]) -> Result:
        fixed: dict[Any, Sequence[float]] = {(source, index): point for source, index, point in pins if point}
        return model.fit(self.shown(number).images, case=self.case(number).name, pins=fixed, exclude=exclude)

    def view(self, number: int, record: CaseRecord, row: Mapping[str, Any]) -> dict[str, Any]:
        shown = self.shown(number)
        panes = {name: _through(own, record.sources[name].landmarks) for name, own in shown.panes.items()}
        windows = {name: {"window": limits} for name, limits in shown.windows.items()}
        return {
            "row": row,
            "landmarks": self.views.landmarks(record, panes),
            "details": self.views.details(replace(record, stages=()), panes, windows),
        }

    def unreadable(self, case: Case, error: InputError) -> CaseRecord:
        logging.getLogger(__name__).warning('case "%s" is skipped: %s', case.name, error)
        return CaseRecord.failure(case.name, error, case.paths)


def _item(items: Sequence[T], place: int, what: str) -> T:
    if place >= len(items):
        raise InputError(f"there is no {what} {place}.")
    return items[place]


def _plane(image: Image, pane: Pane) -> Array:
    if image.dimension == 2:
        return image.pixels
    size = abs(pane.end - pane.start) / voxel_steps(image)[list(pane.axes)]
    return sampled(image, pane, np.maximum(np.rint(size), 1).astype(int).tolist())


def _through(panes: list[Pane], points: Array) -> list[Pane]:
    """A volume opens at the middle of its landmarks."""
    if len(panes) == 1 or np.isnan(points).all():
        return panes
    return [pane._replace(level=middle.level) for pane, middle in zip(panes, slices(points), strict=True)]
