"""What the report holds of each case, within its budgets."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from PIL import Image as Pillow

from modelgraph.errors import InputError
from modelgraph.evaluation.cases import CaseScore
from modelgraph.model import Model
from modelgraph.model.record import CaseRecord
from modelgraph.parallel.threads import cores, thread_map
from modelgraph.progress import track
from modelgraph.report.embedding import data_url, packed
from modelgraph.report.panes import Pane, around, pictures, slices, whole
from modelgraph.report.views import Panes, Pins, Views

STATUSES = ("failed", "review", "ok")
SIDES = {2: 1280, 3: 256}  # of a picture and of a slice, in pixels
SMALL = 512  # a picture is enlarged below this, so its compression must not show


class Budget(NamedTuple):
    """The most doubtful cases are served first. Sizes are bytes of the page."""

    pictures: int = 48_000_000
    """With a picture come the case's earlier stages and its uncertainty."""
    pictured_cases: int = 1000
    landmarks: int = 100_000_000


class Entry(NamedTuple):
    """The page reads every row at once, and the rest when a case is opened."""

    row: dict[str, Any]
    landmarks: list[Any] | None = None
    details: dict[str, Any] | None = None


def urgency(record: CaseRecord) -> tuple[int, float]:
    """Sorts the most doubtful first."""
    return STATUSES.index(record.status), -np.nan_to_num(record.doubt, nan=np.inf)


class Cases:
    """Holds one batch of records at a time, so `records` may read them from disk."""

    def __init__(self, model: Model, records: Sequence[CaseRecord], budget: Budget) -> None:
        self.model, self.records, self.budget = model, records, budget
        measures: dict[str, None] = {}
        ranks = []
        for record in records:
            ranks.append(urgency(record))
            measures |= dict.fromkeys(record.intervals)
        self.order = sorted(range(len(ranks)), key=ranks.__getitem__)
        self.views = Views(model.measures, packed, measures, model)

    def about(self) -> dict[str, Any]:
        return self.views.about(["start", *(stage.name for stage in self.model.plan.stages)])

    def entries(
        self, scores: Mapping[CaseRecord, CaseScore], pins: Mapping[str, Pins], checked: Mapping[str, str]
    ) -> Iterator[Entry]:
        for record, *rest in track(self._within_budget(), "Writing the report", len(self.order)):
            row = self.views.row(record, pins.get(record.case), checked.get(record.case, ""), scores.get(record))
            yield Entry(row, *rest)

    def _within_budget(self) -> Iterator[tuple[CaseRecord, Any, Any]]:
        picture_bytes, pictured, landmark_bytes = self.budget
        for first in range(0, len(self.order), 4 * cores()):
            batch = [self.records[i] for i in self.order[first : first + 4 * cores()]]
            wanted = [record for record in batch if record.sources][:pictured]
            made = dict(zip(wanted, thread_map(self._details, wanted), strict=True)) if wanted else {}
            pictured -= len(wanted)
            for record in batch:
                shown = record.sources and landmark_bytes > 0
                landmarks, details = self.views.landmarks(record, _panes(record)) if shown else None, made.get(record)
                landmark_bytes -= len(json.dumps(landmarks))
                picture_bytes -= len(json.dumps(details)) if details else 0
                if picture_bytes < 0 or landmark_bytes < 0:
                    pictured, details = 0, None
                yield record, landmarks if landmark_bytes >= 0 else None, details

    def _details(self, record: CaseRecord) -> dict[str, Any]:
        panes = _panes(record)
        return self.views.details(record, panes, {name: self._pictures(record, name, panes[name]) for name in panes})

    def _pictures(self, record: CaseRecord, source: str, panes: Sequence[Pane]) -> dict[str, Any]:
        """None of an image that has gone, or that is plainly no longer the one that was fitted."""
        if source not in record.paths or source not in record.grids:
            return {}
        try:
            image = record.image(self.model, source)
        except InputError:
            return {}
        if image.pixels.shape[::-1] != tuple(record.grids[source].size):
            return {}
        every = [pane._replace(level=level) for pane in panes for level in pane.levels]
        urls = map(_jpeg, pictures(image, every, SIDES[image.dimension]))
        return {"window": [0, 255], "pictures": [list(islice(urls, len(pane.levels))) for pane in panes]}


def _jpeg(picture: Pillow.Image) -> str:
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=88 if max(picture.size) < SMALL else 78)
    return data_url("image/jpeg", jpeg.getvalue())


def _panes(record: CaseRecord) -> Panes:
    def of(source: str) -> list[Pane]:
        points = record.sources[source].landmarks
        if points.shape[1] == 3:
            return slices(points)
        return [whole(tuple(record.grids[source].size)[::-1]) if source in record.grids else around(points)]

    return {name: of(name) for name, points in record.sources.items() if np.isfinite(points.landmarks).all(1).any()}
