"""A surface that was fitted with no volume behind it, beside what it was fitted to."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from modelgraph.arrays import Array
from modelgraph.model.record import CaseRecord
from modelgraph.shape.anatomy import Anatomy, Layout
from modelgraph.shape.silhouettes import projected, silhouette
from modelgraph.spec import Graph

COLOUR_MAP = "viridis"
NO_DATA = "#9ca3af"
NEAR = 4  # times the wider gaps between a cloud's points
TITLES = {"distance": "Distance from the data", "radius": "95% radius", "error": "Error"}


class Projection(NamedTuple):
    """A 3D node in one view, in pixels."""

    view: str
    outline: Array | None
    """As it was given. A view with an image has none."""
    silhouette: Array
    """(m, 2, 2) segments."""


def solid_sources(graph: Graph, layout: Layout, record: CaseRecord) -> list[str]:
    surfaced = {one.source for one in layout.anatomies.values() if one.surface is not None}
    unimaged = (name for name in record.sources if name in record.clouds or not graph.sources[name].images)
    return [name for name in unimaged if name in surfaced and layout.dimensions[name] == 3]


def faces_of(anatomies: Mapping[str, Anatomy], source: str) -> Array:
    """Of all its nodes, in the source's indices."""
    own = (one for one in anatomies.values() if one.source == source)
    return np.vstack([one.indices[one.surface] for one in own if one.surface is not None])


def upright(points: Array, mean: Array) -> Array:
    """Rows that point right, up and at the eye: the principal axes, the way round that shows `mean` from the front."""
    known = np.isfinite(points + mean).all(1)
    centred = points[known] - points[known].mean(0)
    axes = np.linalg.svd(centred, full_matrices=False)[2][[1, 0]]
    in_mean = np.linalg.lstsq(centred @ axes.T, mean[known] - mean[known].mean(0))[0] * [-1, 1, 1]
    right, up = axes * np.where(in_mean[[0, 1], np.abs(in_mean).argmax(1)] < 0, -1, 1)[:, None]
    return np.array([right, up, np.cross(right, up)])


def misses_of(layout: Layout, record: CaseRecord, source: str) -> Array:
    """Each data point's distance from the fitted surface."""
    from modelgraph.shape.surfaces import Surface

    surface = Surface(np.nan_to_num(record.sources[source].landmarks), faces_of(layout.anatomies, source))
    return surface.nearest(record.clouds[source]).distances


def colourings(layout: Layout, record: CaseRecord, source: str) -> dict[str, Array]:
    """A length at each landmark, for the keys of TITLES that apply.

    The distance is that of the nearest data point from the surface, and NaN where there is none near.
    """
    from scipy.spatial import KDTree

    points, found = record.sources[source], {}
    if len(cloud := record.clouds.get(source, np.zeros(0))):
        tree, misses = KDTree(cloud), misses_of(layout, record, source)
        gaps, nearest = tree.query(np.nan_to_num(points.landmarks))
        far = (points.evidence == "predicted") | (gaps > NEAR * np.percentile(tree.query(cloud, 2)[0][:, 1], 90))
        found["distance"] = np.where(far, np.nan, misses[nearest])
    found["radius"] = points.radius95
    if source in record.truth:
        found["error"] = np.linalg.norm(points.landmarks - record.truth[source], axis=1)
    return found


def scale_end(values: Array) -> float:
    """A round length that nearly all lie below."""
    finite = values[np.isfinite(values)]
    most = max(float(np.percentile(finite, 98)) if len(finite) else 1, 1e-3)
    decade = 10 ** np.floor(np.log10(most))
    return float(next(step * decade for step in (1, 2, 3, 5, 10) if step * decade >= most))


def projections(graph: Graph, layout: Layout, record: CaseRecord) -> Iterator[Projection]:
    for name, node in graph.outlines.items():
        if (view := graph.source_of(node)) in record.cameras:
            anatomy, camera = layout.anatomies[node.outline_of or ""], record.cameras[view]
            points = record.sources[anatomy.source].landmarks[anatomy.indices]
            segments = projected(camera, points)[silhouette(points, anatomy, camera).edges]
            yield Projection(view, record.outlines.get(name), segments)
