"""A fitted surface and its silhouettes on Matplotlib's axes."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize

from modelgraph.arrays import Array
from modelgraph.report.charts import COLOURS
from modelgraph.report.solids import COLOUR_MAP, NO_DATA, Projection, scale_end, upright
from modelgraph.shape.surfaces import cell_normals, unit


def draw_surface(axes: Axes, points: Array, mean: Array, faces: Array, values: Array, title: str) -> None:
    """Along its least extent, with triangles painted from back to front. The axes are mm from its centre."""
    points = (points - np.nanmean(points, 0)) @ upright(points, mean).T
    faces = faces[np.argsort(points[faces, 2].sum(1))]
    scale = ScalarMappable(Normalize(0, scale_end(values)), colormaps[COLOUR_MAP].with_extremes(bad=NO_DATA))
    colours = scale.to_rgba(values[faces].mean(1))[:, :3] * (
        0.45 + 0.55 * abs(unit(cell_normals(points, faces))[:, 2:])
    )
    axes.add_collection(PolyCollection(list(points[faces, :2]), facecolors=colours, edgecolors="face", linewidths=0.3))
    axes.set(aspect="equal", xlabel="mm")
    axes.autoscale()
    axes.figure.colorbar(scale, ax=axes, label=f"{title}, mm", extend="max", shrink=0.7)


def draw_projection(axes: Axes, projection: Projection) -> None:
    axes.add_collection(
        LineCollection(list(projection.silhouette), colors=COLOURS[1], linewidths=1, label="silhouette")
    )
    if projection.outline is not None:
        axes.scatter(projection.outline[:, 0], projection.outline[:, 1], 4, COLOURS[0], label="outline", zorder=1)
        axes.set(aspect="equal", xlabel="px", title=projection.view)
        axes.yaxis.set_inverted(True)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1))
