"""The last step of a fit to a dense surface: the detail that lies outside the shape model's span."""

import numpy as np

from modelgraph.arrays import Array
from modelgraph.solve.matching import Planes

NEIGHBOURS = 8
KERNEL_WIDTH = 1.5  # times the median distance between neighbouring matches


def detail(points: Array, planes: Planes) -> Array:
    """Each landmark's move, by kernel regression of the gaps that are left.

    It shrinks to nothing as neighbouring gaps cease to correlate, which is so for noise and for a sparse cloud.
    """
    from scipy.spatial import KDTree

    if len(planes.gaps) <= NEIGHBOURS:
        return 0 * points
    places, weights = planes.places(points), planes.precisions / planes.precisions.max()
    gaps, tree = planes.normals * planes.gaps[:, None], KDTree(places)
    spacings, others = (own[:, 1] for own in tree.query(places, 2))
    weighted = gaps * weights[:, None]
    correlation = np.clip(np.vdot(weighted, weighted[others]) / (np.vdot(weighted, weighted) + 1e-30), 1e-9, 0.99)
    distances, nearest = tree.query(points, NEIGHBOURS)
    kernel = weights[nearest] * np.exp(-((distances / (KERNEL_WIDTH * np.median(spacings) + 1e-30)) ** 2) / 2)
    return np.einsum("nk,nkd->nd", kernel, gaps[nearest]) / (kernel.sum(1, keepdims=True) + 1 / correlation - 1)
