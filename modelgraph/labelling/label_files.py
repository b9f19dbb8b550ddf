"""The files that accepted cases are written to, where `train` finds them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.cases import find_cases
from modelgraph.io.folder import output_folder
from modelgraph.io.landmarks import read_landmarks, write_pts
from modelgraph.io.spreadsheet import write_table
from modelgraph.labelling.storing import contents, store
from modelgraph.report.embedding import digest
from modelgraph.spec import Graph

# Keys of a source that say nothing of how its landmark files are to be read.
_NEUTRAL = {"images", "landmarks", "names", "units", "spacing", "mirror", "frame"}


class LabelFiles:
    """Points are in the user's coordinates, and NaN where absent."""

    def __init__(self, graph: Graph, dimensions: Mapping[str, int]) -> None:
        self.graph, self.dimensions, self.root = graph, dimensions, Path(graph.root)

    def path(self, source: str, case: str) -> Path:
        """The source's own PTS file, if that takes the points as they are. No other kind of file is rewritten."""
        settings = self.graph.sources[source]
        accepted = path_of(self.graph, settings.accepted, case)
        plain = (
            len(settings.landmarks) == 1
            and settings.landmarks[0].endswith("{case}.pts")
            and settings.model_dump(exclude_defaults=True).keys() <= _NEUTRAL
            and (settings.units or "px") == ("px" if self.dimensions[source] == 2 else "mm")
            and not any(node.points for node in self.graph.generic.values())
        )
        return path_of(self.graph, settings.landmarks[0], case) if plain and not accepted.exists() else accepted

    def revision(self, case: str, sources: Iterable[str]) -> str:
        return digest([contents(self.path(source, case)) for source in sources])

    def read(self, source: str, case: str) -> Array | None:
        path = self.path(source, case)
        return read_landmarks(path, self.dimensions[source]).points if path.exists() else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against another server, from a look at the files until they are written."""
        with output_folder(self.root, "label", False):
            yield

    def write(self, source: str, case: str, points: Array) -> None:
        if np.isnan(points).all():
            raise InputError(f'case "{case}": all its landmarks are absent, so it can teach nothing. Skip it.')
        path = self.path(source, case)
        write = write_pts if path.suffix == ".pts" else partial(_write_table, case, source)
        store(path, lambda draft: write(draft, points), self.root)


def _write_table(case: str, source: str, path: Path, points: Array) -> None:
    """As `fit` writes landmarks, which are read as they are, whatever the source says of its own files."""
    header = ["case", "source", "node", "landmark", *"xyz"[: points.shape[1]]]
    write_table(path, header, ([case, source, "", index, *point] for index, point in enumerate(points.tolist())))


def path_of(graph: Graph, pattern: str, case: str) -> Path:
    return Path(graph.path(pattern).replace("{case}", case))


def has_labels(graph: Graph, source: str) -> bool:
    patterns = map(graph.path, [*graph.sources[source].landmarks, graph.sources[source].accepted])
    return any(find_cases(pattern) if "{case}" in pattern else Path(pattern).exists() for pattern in patterns)
