"""Training what belongs to one source: its start, and its nodes' shapes and appearances."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from modelgraph.appearance.protocol import FOLDS, Examples, Learned, Scene
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.data.dataset import FEWEST_SUBJECTS, Dataset, anatomy_of, assign_folds, subjects_of
from modelgraph.detection.mean_start import train_mean_start
from modelgraph.detection.occlusion import Atlas, train_atlas
from modelgraph.detection.search import train_search
from modelgraph.errors import InputError
from modelgraph.io.cache import Cache, digest
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.completion import completed
from modelgraph.shape.model import ShapeModel, train_shape
from modelgraph.shape.pose import MIRROR, SCALE, generalised_procrustes, procrustes, radius, unplace
from modelgraph.spec import Graph
from modelgraph.training.appearances import Appearances

MARGIN = 0.15  # of the anatomy's size: how far beyond any training case a fit may look


def parameters_of(shape: ShapeModel, points: Array, placements: Array) -> Array:
    """Of (cases, n, d) landmarks in model space. A rigid node keeps its size in the world."""
    near = procrustes(shape.mean, points, shape.align)
    if shape.align == "rigid":
        near[:, SCALE] = -placements[:, SCALE]
    return shape.parameters(points, near)


class SourceTraining:
    def __init__(self, graph: Graph, name: str, dataset: Dataset, cache: Cache) -> None:
        self.graph, self.name, self.cache = graph, name, cache
        self.data = data = dataset.sources[name]
        self.nodes = {key: node for key, node in graph.generic.items() if graph.source_of(node) == name}
        self.cases = sorted(data.cases)
        self.images = [image for case in self.cases if (image := data.cases[case].image)]
        self.subjects = np.array(subjects_of(graph, self.cases))
        self._need_subjects(np.ones(len(self.cases), bool), ("sources", name))
        self.folds = assign_folds(list(self.subjects), FOLDS, graph.seed)
        self.anatomies = {key: anatomy_of(graph, key, data) for key in self.nodes}
        self.labels = self._labels(dataset)
        """In the world; NaN where missing or excluded."""
        self.points = completed(self.labels, self.folds)
        self.mean, self.poses = generalised_procrustes(self.points)
        self.shown = {key: ~np.isnan(self.labels[:, a.indices]).all((1, 2)) for key, a in self.anatomies.items()}
        for key, shown in self.shown.items():
            self._need_subjects(shown, ("nodes", key))
        self.twins = {node.mirror_of: key for key, node in self.nodes.items() if node.mirror_of}
        own = [key for key, node in self.nodes.items() if not node.mirror_of]
        self.shapes = dict(zip(own, thread_map(self._shape, own), strict=True))
        self.shapes |= {
            key: self.shapes[node.mirror_of].mirrored() for key, node in self.nodes.items() if node.mirror_of
        }

    def _need_subjects(self, present: Any, key: tuple[str, str]) -> None:
        count, fewest = len(set(self.subjects[present])), FEWEST_SUBJECTS[bool(self.images)]
        if count < fewest:
            names = ", ".join(np.array(self.cases)[present][:8])
            message = f"too few cases: training needs {fewest} subjects or more, but has {count} ({names})."
            raise InputError(self.graph.fault(key, message))

    def _labels(self, dataset: Dataset) -> Array:
        labels = np.array([self.data.cases[case].points for case in self.cases])
        for row, case in zip(labels, self.cases, strict=True):
            for key in dataset.excluded.get(case, frozenset()) & self.anatomies.keys():
                row[self.anatomies[key].indices] = np.nan
            if np.isnan(row).all():
                raise InputError(f'case "{case}": has no landmark left in "{self.name}". Leave the case out.')
        rare = np.flatnonzero((~np.isnan(labels[..., 0])).sum(0) < 2)
        used = np.unique(np.concatenate([anatomy.indices for anatomy in self.anatomies.values()]))
        if len(needed := np.intersect1d(rare, used)):
            message = f"fewer than two cases have landmark {needed[0]}."
            raise InputError(self.graph.fault(("sources", self.name), message))
        labels[:, rare] = labels[:, np.resize(used, len(rare))]  # in no node, so a stand-in does no harm
        return labels

    def _shape(self, key: str) -> ShapeModel:
        settings, placements = self.nodes[key].shape, self.poses.copy()
        if settings.align == "rigid":
            placements[:, SCALE] = 0
        aligned = unplace(placements, self.points)
        shapes = [aligned[self.shown[key]][:, self.anatomies[key].indices]]
        folds = [self.folds[self.shown[key]]]
        if twin := self.twins.get(key):
            shapes.append(aligned[self.shown[twin]][:, self.anatomies[twin].indices] * MIRROR[: self.mean.shape[1]])
            folds.append(self.folds[self.shown[twin]])
        given = np.vstack(shapes), np.concatenate(folds), settings.modes, settings.residual, settings.align
        return self.cache.fetch(digest("shape", given), lambda: train_shape(*given))

    @cached_property
    def _content(self) -> str:
        return digest(self.images, self.points, self.folds, self.graph.start, self.graph.seed)

    @cached_property
    def start(self) -> Learned:
        if not self.images or self.graph.start == "mean":
            start = train_mean_start(self.images, self.poses, self.mean) if self.images else None
            return Learned(start, [start] * FOLDS)
        search = partial(train_search, self.images, self.poses, self.mean, self.folds, self.graph.seed)
        return self.cache.fetch(digest("search", self._content), search)

    @cached_property
    def placements(self) -> Array:
        """Where fits of the training cases start: for a search, about where the anatomy is."""
        if self.images and self.graph.start == "mean":
            return np.array([self.start.model.find(image, {}).placement for image in self.images])
        return self.poses

    @cached_property
    def aligned(self) -> Array:
        return unplace(self.placements, self.points)

    @cached_property
    def pixel(self) -> float:
        sizes = [image.spacing.min() for image in self.images] or [1e-3 * radius(self.mean)]
        return float(np.median(sizes / np.exp(self.placements[:, SCALE])))

    @cached_property
    def error(self) -> float:
        error = float(np.linalg.norm(self.aligned - self.mean, axis=-1).mean())
        if self.images and len(self.mean) < 4:  # alignment alone explains so few points, but a search will not
            error = max(error, 0.02 * float(np.mean(self.images[0].pixels.shape)) * self.pixel)
        return max(error, self.pixel)

    @cached_property
    def bounds(self) -> Array:
        low, high = self.aligned.min((0, 1)), self.aligned.max((0, 1))
        margin = max(MARGIN * (high - low).max(), 3 * self.error)
        return np.array([low - margin, high + margin])

    def atlas(self) -> Atlas | None:
        if not self.images:
            return None
        key = digest("atlas", self._content)
        return self.cache.fetch(key, lambda: train_atlas(self._scene(False).views, self.mean, self.pixel))

    @cached_property
    def appearances(self) -> Appearances:
        settings = {key: s for key, node in self.nodes.items() if (s := self.graph.appearance_of(node))}
        if settings and not self.images:
            where = ("nodes", next(iter(settings)), "appearance")
            raise InputError(self.graph.fault(where, f'needs images, but the source "{self.name}" has none.'))
        examples = {key: self._examples(key, one) for key, one in settings.items() if not self.nodes[key].mirror_of}
        return Appearances(examples, self.twins, self._scene, self.cache, self._content)

    def _scene(self, with_mirrored: bool) -> Scene:
        rows = zip(self.images, self.placements, self.cases, strict=True)
        views = [View(image, placement, self.bounds, case) for image, placement, case in rows]
        views += [view.mirrored() for view in views if with_mirrored]
        size = max(radius(self.mean), 4 * self.error)
        return Scene(views, np.resize(self.folds, len(views)), self.error, size, self.pixel, self.graph.seed)

    def _examples(self, key: str, settings: Any) -> Examples:
        shape, parts = self.shapes[key], []
        for name, mirrored in [(key, False), *([(self.twins[key], True)] if key in self.twins else [])]:
            shown = np.flatnonzero(self.shown[name])
            points = (
                self.aligned[shown][:, self.anatomies[name].indices] * np.where(mirrored, MIRROR, 1)[: shape.dimension]
            )
            parameters = parameters_of(shape, points, self.placements[shown])
            rests = np.where(shape.free, parameters.mean(0), parameters)
            parts.append((shown + mirrored * len(self.cases), points, parameters, rests))
        views, points, parameters, rests = map(np.concatenate, zip(*parts, strict=True))
        if "maps" in type(settings).model_fields:
            settings = settings.model_copy(update={"maps": self.graph.path(settings.maps)})
        return Examples(key, settings, shape, views, points, parameters, rests, self.anatomies[key].indices)
