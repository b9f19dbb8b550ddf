"""A result on Matplotlib's axes, in the user's coordinates, so that more can be drawn over it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection

from modelgraph.errors import InputError, suggest
from modelgraph.model import Result
from modelgraph.report.charts import headline, new_figure, styled
from modelgraph.report.panes import Pane, cut, ellipses, panes_of, pictures
from modelgraph.report.style import PINNED, WEAK, node_colours
from modelgraph.shape.outlines import segments

SIDE = 1600  # pixels of a picture, at most


def result_figure(result: Result, source: str | None, ax: Any) -> Any:
    """An image takes one axes, and a volume takes one for each of its three slices."""
    if not result.images:
        raise InputError(f"there is nothing to plot: {result.message}")
    if source is not None and source not in result.images:
        raise InputError(f'no source with an image is named "{source}".{suggest(source, result.images)}')
    shown = []
    for name in [source] if source else result.images:
        panes = panes_of(result.images[name], result.sources[name].landmarks)
        shown += [(name, *pair) for pair in zip(panes, pictures(result.images[name], panes, SIDE), strict=True)]
    with styled():
        if ax is None:
            figure = new_figure((min(6.5 * len(shown), 14), 6.5 if len(shown) < 3 else 5))
            ax = figure.subplots(1, len(shown))
            headline(figure, ": ".join(filter(None, [result.case, result.status, result.message])))
        row = np.ravel(ax)
        if len(row) not in (1, len(shown)):
            raise InputError(f"give one axes, or one for each of the {len(shown)} pictures, not {len(row)}.")
        for axes, (name, pane, picture) in zip(row, shown, strict=False):
            extent = pane.start[0], pane.end[0], pane.end[1], pane.start[1]
            axes.imshow(np.asarray(picture), "gray", vmin=0, vmax=255, extent=extent)
            axes.set(xlim=extent[:2], ylim=extent[2:], title=f"{name * (len(result.images) > 1)} {pane.name}".strip())
            _draw_nodes(axes, result, name, pane)
    return row[0].figure


def _draw_nodes(axes: Axes, result: Result, source: str, pane: Pane) -> None:
    assert result.model
    colours = node_colours(result.model.parts)
    for name, node in result.model.parts.nodes_of(source).items():
        anatomy, points, colour = node.anatomy, result.nodes[name], colours[name]
        if anatomy.surface is not None and points.landmarks.shape[1] == 3:
            pieces = cut(points.landmarks, anatomy.surface, pane)
            axes.add_collection(LineCollection(list(pieces[..., pane.axes]), colors=colour, linewidths=1.3))
            continue
        if anatomy.outlines:
            pieces = segments(points.landmarks, anatomy.outlines, anatomy.closed)
            axes.add_collection(LineCollection(list(pieces[..., pane.axes]), colors=colour, linewidths=1.3))
        places, (long, short, angle) = points.landmarks[:, pane.axes], ellipses(points.covariance, pane.axes).T
        rings: Any = {"units": "xy", "offsets": places, "offset_transform": axes.transData, "edgecolors": colour}
        axes.add_collection(EllipseCollection(2 * long, 2 * short, np.degrees(angle), **rings, fc="none", alpha=0.5))
        fills = [{"weak": WEAK, "pinned": PINNED, "predicted": "none"}.get(kind, colour) for kind in points.evidence]
        axes.scatter(places[:, 0], places[:, 1], 12, fills, edgecolors=colour, linewidths=0.6, zorder=3)
