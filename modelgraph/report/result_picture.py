"""A result on Matplotlib's axes, in the user's coordinates, so that more can be drawn over it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection

from modelgraph.errors import InputError, suggest
from modelgraph.model import Result
from modelgraph.model.record import CaseRecord
from modelgraph.report.charts import headline, new_figure, styled
from modelgraph.report.panes import Pane, around, cut, ellipses, panes_of, pictures, slices
from modelgraph.report.solid_picture import draw_projection, draw_surface
from modelgraph.report.solids import TITLES, colourings, faces_of, projections, solid_sources
from modelgraph.report.style import PINNED, WEAK, node_colours
from modelgraph.shape.outlines import segments

SIDE = 1600  # pixels of a picture, at most


def result_figure(result: Result, source: str | None, ax: Any) -> Any:
    """A picture or an outline takes one axes, a volume three, and a surface one for each of its colourings."""
    if not (drawings := _drawings(result) if result.sources else {}):
        raise InputError(f"there is nothing to plot: {result.message}")
    if source is not None and source not in drawings:
        raise InputError(f'no source that was fitted is named "{source}".{suggest(source, drawings)}')
    shown = [draw for name, own in drawings.items() if source in (None, name) for draw in own]
    with styled():
        if ax is None:
            figure = new_figure((min(6.5 * len(shown), 14), 6.5 if len(shown) < 3 else 5))
            ax = figure.subplots(1, len(shown))
            headline(figure, ": ".join(filter(None, [result.case, result.status, result.message])))
        row = np.ravel(ax)
        if len(row) not in (1, len(shown)):
            raise InputError(f"give one axes, or one for each of the {len(shown)} pictures, not {len(row)}.")
        for axes, draw in zip(row, shown, strict=False):
            draw(axes)
    return row[0].figure


def _drawings(result: Result) -> dict[str, list[Callable[[Axes], None]]]:
    """By source, what draws each of its pictures."""
    assert result.model
    graph, layout, record = result.model.graph, result.model.parts.layout, CaseRecord.of("", result, {})
    means = {name: source.mean for name, source in result.model.parts.sources.items()}
    views, solids = list(projections(graph, layout, record)), solid_sources(graph, layout, record)

    def draw_pane(name: str, pane: Pane, picture: Any, axes: Axes) -> None:
        extent = pane.start[0], pane.end[0], pane.end[1], pane.start[1]
        if picture:
            axes.imshow(np.asarray(picture), "gray", vmin=0, vmax=255, extent=extent)
        title = f"{name * (len(result.images) > 1)} {pane.name}".strip()
        axes.set(xlim=extent[:2], ylim=extent[2:], aspect="equal", title=title)
        _draw_nodes(axes, result, name, pane)
        for view in (view for view in views if view.view == name):
            draw_projection(axes, view)

    drawings: dict[str, list[Callable[[Axes], None]]] = {}
    for name in [*result.images, *result.surfaces]:
        points = result.sources[name].landmarks
        if name in solids:
            surface = partial(draw_surface, points=points, mean=means[name], faces=faces_of(layout.anatomies, name))
            own = colourings(layout, record, name)
            drawings[name] = [partial(surface, values=values, title=TITLES[key]) for key, values in own.items()]
        elif image := result.images.get(name):
            panes = panes_of(image, points)
            drawings[name] = [
                partial(draw_pane, name, *pair) for pair in zip(panes, pictures(image, panes, SIDE), strict=True)
            ]
        else:
            panes = [around(points)] if points.shape[1] == 2 else slices(points)
            drawings[name] = [partial(draw_pane, name, pane, None) for pane in panes]
    return drawings | {one.view: [partial(draw_projection, projection=one)] for one in views if one.outline is not None}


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
