"""What the page holds of each case, within its budgets."""

import io
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from modelgraph.errors import InputError
from modelgraph.evaluation.cases import CaseScore, mean_of
from modelgraph.model import Model
from modelgraph.model.record import CaseRecord
from modelgraph.parallel.threads import cores, thread_map
from modelgraph.progress import track
from modelgraph.report.embedding import data_url, number, packed, without_folders
from modelgraph.report.panes import Pane, around, ellipses, pictures, slices, whole

STATUSES = ("failed", "review", "ok")
SIDE = 1280  # of a picture, in pixels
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
    landmarks: list[Any] | None
    details: list[Any] | None


class Cases:
    """Holds one batch of records at a time, so `records` may read them from disk."""

    def __init__(
        self, model: Model, records: Sequence[CaseRecord], scores: Mapping[CaseRecord, CaseScore], budget: Budget
    ) -> None:
        self.model, self.records, self.scores, self.budget = model, records, scores, budget
        self.measures: dict[str, None] = {}
        ranks = []
        for record in records:
            ranks.append((STATUSES.index(record.status), -np.nan_to_num(record.doubt, nan=np.inf)))
            self.measures |= dict.fromkeys(record.intervals)
        self.order = sorted(range(len(ranks)), key=ranks.__getitem__)
        self.counts = Counter(STATUSES[status] for status, _ in ranks)

    def __iter__(self) -> Iterator[Entry]:
        return track(self._entries(), "Writing the report", len(self.order))

    def _entries(self) -> Iterator[Entry]:
        picture_bytes, pictured, landmark_bytes = self.budget
        for first in range(0, len(self.order), 4 * cores()):
            batch = [self.records[i] for i in self.order[first : first + 4 * cores()]]
            wanted = [record for record in batch if record.sources][:pictured]
            made = dict(zip(wanted, thread_map(self._details, wanted), strict=True)) if wanted else {}
            pictured -= len(wanted)
            for record in batch:
                landmarks, details = self._landmarks(record) if landmark_bytes > 0 else None, made.get(record)
                landmark_bytes -= len(json.dumps(landmarks))
                picture_bytes -= len(json.dumps(details)) if details else 0
                if picture_bytes < 0 or landmark_bytes < 0:
                    pictured, details = 0, None
                yield Entry(self._row(record), landmarks if landmark_bytes >= 0 else None, details)

    def _row(self, record: CaseRecord) -> dict[str, Any]:
        score, message = self.scores.get(record), record.message
        for path in record.paths.values():
            message = message.replace(str(path), PurePath(path).name)
        labelled = [name for name in record.truth if name in record.sources]
        errors = (np.linalg.norm(record.sources[name].landmarks - record.truth[name], axis=1) for name in labelled)
        truths = score.true_measures if score else {}
        row = {
            "name": record.case,
            "status": record.status,
            "message": without_folders(message),
            "doubt": number(record.doubt),
            "error": number(score.error if score else mean_of(*errors)),
            "dice": number(score.dice) if score else None,
            "measures": [
                [*map(number, m[:3]), m.unit, m.evidence, number(truths.get(name, np.nan))]
                if (m := record.intervals.get(name))
                else None
                for name in self.measures
            ],
            # In full precision, as they go into the next pins file.
            "pins": [
                [s, int(i), record.sources[name].landmarks[i].tolist()]
                for s, name in enumerate(self.model.parts.sources)
                if name in record.sources
                for i in np.flatnonzero(record.sources[name].evidence == "pinned")
            ],
        }
        return {key: value for key, value in row.items() if value not in (None, [])}

    def _landmarks(self, record: CaseRecord) -> list[Any] | None:
        def of(source: str) -> dict[str, Any]:
            points = record.sources[source]
            return {
                "points": packed(points.landmarks),
                "evidence": "" if (points.evidence == "seen").all() else _letters(points.evidence),
                "given": source in record.grids,
                "panes": [
                    pane._asdict() | {"start": pane.start.tolist(), "end": pane.end.tolist()}
                    for pane in _panes(record, source)
                ],
            }

        return (
            [of(name) if _placed(record, name) else None for name in self.model.parts.sources]
            if record.sources
            else None
        )

    def _details(self, record: CaseRecord) -> list[Any]:
        def of(source: str) -> dict[str, Any]:
            points, panes = record.sources[source], _panes(record, source)
            return {
                "pictures": self._pictures(record, source, panes),
                "ellipses": [packed(ellipses(points.covariance, pane.axes)) for pane in panes],
                "radii": packed(points.radius95[:, None]),
                "stages": [packed(stage.landmarks[source]) for stage in record.stages[:-1]],
                "truth": packed(record.truth[source]) if source in record.truth else None,
            }

        return [of(name) if _placed(record, name) else None for name in self.model.parts.sources]

    def _pictures(self, record: CaseRecord, source: str, panes: list[Pane]) -> list[str]:
        """None of an image that has gone, or that is plainly no longer the one that was fitted."""
        if source not in record.paths or source not in record.grids:
            return []
        try:
            image = record.image(self.model, source)
        except InputError:
            return []
        if image.pixels.shape[::-1] != tuple(record.grids[source].size):
            return []
        urls = []
        for picture in pictures(image, panes, SIDE if image.dimension == 2 else SMALL):
            picture.save(jpeg := io.BytesIO(), "JPEG", quality=92 if max(picture.size) < SMALL else 78)
            urls.append(data_url("image/jpeg", jpeg.getvalue()))
        return urls


def _placed(record: CaseRecord, source: str) -> bool:
    return source in record.sources and bool(np.isfinite(record.sources[source].landmarks).all(1).any())


def _letters(evidence: Any) -> str:
    return "".join({"seen": "s", "weak": "w", "predicted": "p", "pinned": "x"}[kind] for kind in evidence)


def _panes(record: CaseRecord, source: str) -> list[Pane]:
    points = record.sources[source].landmarks
    if points.shape[1] == 3:
        return slices(points)
    return [whole(tuple(record.grids[source].size)[::-1]) if source in record.grids else around(points)]
