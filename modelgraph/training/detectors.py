"""Training a source's detectors, and the model space that its fits then start in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from modelgraph.appearance.protocol import FOLDS, Learned
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.detection.mean_start import train_mean_start
from modelgraph.detection.occlusion_detector import OcclusionDetector, train_occlusion_detector
from modelgraph.detection.protocol import Detector
from modelgraph.detection.search_training import train_search
from modelgraph.io.cache import Cache, digest
from modelgraph.model.model import file_patterns
from modelgraph.shape.pose import SCALE, radius, unplace
from modelgraph.spec import Graph
from modelgraph.training.sources import TrainingSource

MARGIN = 0.15  # of the anatomy's size: how far beyond any training case a fit may look
FEW_POINTS_ERROR = 0.02  # of the image's side: a detector's least error, where alignment explains all the points
_NONE = Learned(None, [None] * FOLDS)


@dataclass(frozen=True, eq=False)
class Starts:
    """Where fits of a source's training cases start: for a search, about where the anatomy is."""

    detector: Learned[Detector | None]
    occlusion_detector: Learned[OcclusionDetector | None]
    placements: Array
    aligned: Array
    """The landmarks in model space, as are the sizes below."""
    pixel: float
    error: float
    """The mean shape's mean landmark error."""
    bounds: Array
    views: Sequence[View]


def train_detectors(graph: Graph, source: TrainingSource, cache: Cache) -> Starts:
    images, placements = source.images, source.poses
    detector: Learned[Detector | None]
    if not images:
        detector = _NONE
    elif graph.start == "mean":
        start = train_mean_start(images, source.poses, source.mean)
        detector, placements = Learned(start, [start] * FOLDS), np.array([start.placement(one) for one in images])
    else:
        search = partial(train_search, images, source.poses, source.mean, source.folds, graph.seed)
        detector = cache.fetch(digest("search", source.content), search)
    aligned = unplace(placements, source.points)
    pixel, error, bounds = _sizes(source, placements, aligned)
    files = file_patterns(graph)
    views = [View(image, placements[row], bounds, source.cases[row], files) for row, image in enumerate(images)]
    occlusion = partial(train_occlusion_detector, views, source.folds, source.mean, pixel)
    occlusion_detector = cache.fetch(digest("occlusion", source.content), occlusion) if images else _NONE
    return Starts(detector, occlusion_detector, placements, aligned, pixel, error, bounds, views)


def _sizes(source: TrainingSource, placements: Array, aligned: Array) -> tuple[float, float, Array]:
    spacings = [image.spacing.min() for image in source.images] or [1e-3 * radius(source.mean)]
    pixel = float(np.median(spacings / np.exp(placements[:, SCALE])))
    error = max(float(np.linalg.norm(aligned - source.mean, axis=-1).mean()), pixel)
    if source.images and len(source.mean) < 4:
        error = max(error, FEW_POINTS_ERROR * float(np.mean(source.images[0].pixels.shape)) * pixel)
    low, high = aligned.min((0, 1)), aligned.max((0, 1))
    margin = max(MARGIN * (high - low).max(), 3 * error)
    return pixel, error, np.array([low - margin, high + margin])
