"""Pictures of shape statistics: where a term's effect lies, the shapes along it, and the scores."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from modelgraph.arrays import Array
from modelgraph.evaluation.outcome import SIGNIFICANCE
from modelgraph.report.charts import FAINT, headline, new_figure, nth_colour, styled
from modelgraph.report.shapes import BONE, VIEWS, draw_triangles
from modelgraph.shape.outlines import traced
from modelgraph.statistics import Analysis, Effect
from modelgraph.statistics.alignment import Structure, by_frame
from modelgraph.statistics.terms import Term

SCALE = colormaps["viridis"]
MOST_LEVELS = 8  # whose shapes are drawn
_BEHIND = np.diag([-1, 1, -1])

Shape = Mapping[str, Array]
"""Points, or their colours, by structure."""


class _View(NamedTuple):
    structures: list[Structure]
    matrix: Array
    """To the page: rightward, downward and toward the viewer."""
    name: str


def _views(analysis: Analysis) -> Iterator[_View]:
    """Surfaces hide their far side, so it gets views of its own."""
    for own in (frames := by_frame(analysis.alignment.structures)):
        which = f"\n{own[0].anatomy.source}" * (len(frames) > 1)
        if own[0].reference.shape[1] == 2:
            yield _View(own, np.eye(2, 3), which)
            continue
        views = {"front": VIEWS[0], "right": VIEWS[1]}
        if any(one.anatomy.surface is not None for one in own):
            views |= {"back": _BEHIND @ VIEWS[0], "left": _BEHIND @ VIEWS[1]}
        yield from (_View(own, matrix.T, name + which) for name, matrix in views.items())


def _rows(analysis: Analysis, titles: list[str]) -> tuple[Figure, list[list[tuple[Axes, _View]]]]:
    """Titled panels, each with every view of every frame at one scale. They stand side by side where there is room."""
    views = list(_views(analysis))
    corners = [np.vstack([one.reference for one in view.structures]) @ view.matrix for view in views]
    lows, highs = np.array([[own.min(0), own.max(0)] for own in corners]).transpose(1, 0, 2)[..., :2]
    margin = 0.07 * (highs - lows).max()
    widths, height = (highs - lows)[:, 0] + 2 * margin, (highs - lows)[:, 1].max() + 2 * margin
    inches = min(4 / height, 14 / widths.sum())
    across = int(np.clip(13 // max(inches * widths.sum(), 3), 1, len(titles)))
    down = -(-len(titles) // across)
    figure = new_figure((max(across * max(inches * widths.sum(), 3) + 1, 8), down * (inches * height + 0.6) + 0.6))
    panels = []
    for panel, title in zip(figure.subfigures(down, across, squeeze=False).flat, titles, strict=False):
        panel.suptitle(title, fontsize=10)
        row = panel.subplots(1, len(views), width_ratios=widths, squeeze=False)[0]
        for axes, view, middle, width in zip(row, views, (lows + highs) / 2, widths, strict=True):
            axes.set(xlim=middle[0] + np.array([-0.5, 0.5]) * width, ylim=middle[1] + np.array([0.5, -0.5]) * height)
            axes.set(aspect="equal", xticks=[], yticks=[], frame_on=False)
            axes.set_xlabel(view.name, color=FAINT, fontsize=8)
        panels.append(list(zip(row, views, strict=True)))
    return figure, panels


def _draw(axes: Axes, view: _View, shape: Shape, colours: Shape, line: str = FAINT, dot: float = 60) -> None:
    corners, tints = [], []
    for one in view.structures:
        points, own = shape[one.name] @ view.matrix, colours[one.name]
        if (faces := one.anatomy.surface) is not None:
            corners.append(points[faces])
            tints.append(own[faces].mean(1))
            continue
        for run in traced(one.anatomy.outlines, one.anatomy.closed):
            axes.plot(*points[run, :2].T, color=line, lw=1.1, clip_on=False)
        size = dot * np.clip(30 / len(points), 0.1, 1)
        axes.scatter(points[:, 0], points[:, 1], size, own, linewidths=0, zorder=3, clip_on=False)
    if corners:
        draw_triangles(axes, np.vstack(corners), np.vstack(tints))


def _heading(analysis: Analysis, term: Term) -> str:
    others = ", ".join(one.name for one in analysis.covariates if one is not term)
    return f"{term.name} on {analysis.name}{f', given {others}' * bool(others)}"


def effect_figure(analysis: Analysis, effect: Effect) -> Figure:
    """The mean shape, coloured by the effect: everywhere, and only where it is significant."""
    term, mean = effect.term, analysis.alignment.split(analysis.mean)
    p = np.concatenate(list(effect.p.values()))
    found = f"{(p <= SIGNIFICANCE).sum():,} of {len(p):,} points"
    figure, panels = _rows(analysis, ["Estimated", f"Significant at a family-wise {SIGNIFICANCE:.0%}: {found}"])
    scale = ScalarMappable(Normalize(0, max(own.max() for own in effect.distances.values())), SCALE)
    colours = {name: scale.to_rgba(own)[:, :3] for name, own in effect.distances.items()}
    masked = {name: np.where(effect.p[name][:, None] <= SIGNIFICANCE, own, 0.85) for name, own in colours.items()}
    for panel, own in zip(panels, (colours, masked), strict=True):
        for axes, view in panel:
            _draw(axes, view, mean, own)
    labels, two = term.labels, term.is_number or len(term.levels) == 2
    between = f"From {labels[0]} to {labels[-1]}" if two else "Greatest between two groups"
    for panel in panels:
        label = f"{between}, {analysis.alignment.units}"
        panel[0][0].figure.colorbar(scale, ax=[axes for axes, _ in panel], label=label, shrink=0.8, aspect=30)
    headline(figure, f"The effect of {_heading(analysis, term)}. Overall p = {analysis.terms[term.name].p:.2g}.")
    return figure


def levels_figure(analysis: Analysis, effect: Effect) -> Figure:
    """Outlines and points lie over one another. Surfaces get a panel each."""
    term, labels = effect.term, effect.term.labels[:MOST_LEVELS]
    solid = any(one.anatomy.surface is not None for one in analysis.alignment.structures)
    figure, panels = _rows(analysis, [f"{term.name} = {label}" for label in labels] if solid else [""])
    for level in range(len(labels)):
        shape = {name: own[level] for name, own in effect.shapes.items()}
        colours = {n: np.tile(to_rgb(BONE if solid else nth_colour(level)), (len(s), 1)) for n, s in shape.items()}
        for axes, view in panels[level * solid]:
            _draw(axes, view, shape, colours, nth_colour(level), 14)
    if not solid:
        marks = [Line2D([], [], color=nth_colour(level), marker="o") for level in range(len(labels))]
        figure.legend(marks, labels, title=term.name, loc="center right")
    headline(figure, f"Mean shapes by {_heading(analysis, term)}")
    return figure


def scores_figure(analysis: Analysis) -> Figure:
    """The first two modes, coloured by each term."""
    terms: list[Term | None] = [*analysis.covariates] or [None]
    across = min(len(terms), 3)
    down = -(-len(terms) // across)
    figure = new_figure((0.5 + 4.8 * across, 0.4 + 4 * down))
    x, y = np.pad(analysis.scores, [(0, 0), (0, 2)])[:, :2].T
    shares = np.append(analysis.variances / analysis.variances.sum(), [0, 0])
    labels = [f"Mode {mode + 1} ({shares[mode]:.0%}), {analysis.alignment.units}" for mode in range(2)]
    for place, term in enumerate(terms, 1):
        axes = figure.add_subplot(down, across, place, xlabel=labels[0], ylabel=labels[1])
        axes.set_aspect("equal", "datalim")
        if term is None:
            axes.scatter(x, y, 24, nth_colour(0))
        elif term.is_number:
            figure.colorbar(axes.scatter(x, y, 24, term.values, cmap=SCALE), label=term.name)
        else:
            groups = [term.values == level for level in term.levels]
            dots = [
                axes.scatter(x[own], y[own], 24, nth_colour(i), marker="o^sD"[i % 4]) for i, own in enumerate(groups)
            ]
            axes.legend(dots, term.labels, title=term.name, loc="upper left", bbox_to_anchor=(1, 1))
    headline(figure, f"The scores of {analysis.name}")
    return figure


def analysis_figure(analysis: Analysis, term: str | None) -> Figure:
    with styled():
        return effect_figure(analysis, analysis.effect(term)) if term else scores_figure(analysis)
