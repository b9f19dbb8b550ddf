"""Pictures of a shape space: its modes, and how well it models its cases."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import TriMesh
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.tri import Triangulation

from modelgraph.arrays import Array
from modelgraph.report.charts import COLOURS, FAINT, headline, nth_colour
from modelgraph.shape.outlines import traced
from modelgraph.shapespace.quality import Quality
from modelgraph.shapespace.space import Piece, Space

MOST_MODES = 6
REACH = 3  # standard deviations
BONE = "#ece4d4"
# Rows: rightward and downward on the page, and toward the viewer. RAS is seen from the front and from the right.
VIEWS = np.array([[[-1, 0, 0], [0, 0, -1], [0, 1, 0]], [[0, 1, 0], [0, 0, -1], [1, 0, 0]]])
_LIGHT = np.array([-0.35, -0.45, 0.82])


class ShapeDrawing:
    """Draws shapes of one space at one scale, with its frames, and two views of a 3D one, side by side."""

    def __init__(self, space: Space, shown: list[Mapping[str, Array]]) -> None:
        self.space, self.width = space, 0.0
        self.views: list[tuple[list[str], Array, Array]] = []
        """A frame's sources, and the matrix and shift that take them to the page, which is 1 high."""
        for frame in dict.fromkeys(piece.frame for piece in space.pieces.values()):
            sources = [source for source, piece in space.pieces.items() if piece.frame == frame]
            points = np.vstack([shape[source] for shape in [*shown, space.points(space.mean)] for source in sources])
            size = 1.06 * max(np.ptp(points[:, -1]), np.ptp(points, axis=0).max() / 3, 1e-9)
            for view in VIEWS if points.shape[1] == 3 else [np.eye(3, 2)]:
                x, y, _ = view @ points.T / size
                shift = np.array([self.width + 0.03 - x.min(), 0.5 - (y.min() + y.max()) / 2, 0])
                self.views.append((sources, view.T / size, shift))
                self.width += np.ptp(x) + 0.06

    def draw(self, axes: Axes, shape: Mapping[str, Array], farthest: float) -> None:
        """Against the mean shape. A surface is tinted by how far it has moved, fully at `farthest`."""
        mean = self.space.points(self.space.mean)
        for sources, matrix, shift in self.views:
            corners, tints = [], []
            for source in sources:
                piece, points = self.space.pieces[source], shape[source] @ matrix + shift
                if (faces := piece.faces) is None:
                    _curves(axes, piece, points, mean[source] @ matrix + shift)
                else:
                    corners.append(points[faces])
                    tints.append(np.linalg.norm(shape[source] - mean[source], axis=1)[faces].mean(1) / (farthest or 1))
            if corners:
                tint = np.concatenate(tints)[:, None].clip(0, 1)
                draw_triangles(axes, np.vstack(corners), (1 - tint) * to_rgb(BONE) + tint * to_rgb(COLOURS[1]))
        axes.set(xlim=(0, self.width), ylim=(1, 0), aspect="equal")
        axes.set_axis_off()


def lighting(corners: Array, toward: Array) -> Array:
    """Each triangle's brightness, whichever way it is wound."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return (0.4 + 0.6 * np.abs(normals @ toward) / (np.linalg.norm(normals, axis=1) + 1e-30)).clip(0, 1)


def draw_triangles(axes: Axes, corners: Array, colours: Array) -> None:
    """Lit, and from the back to the front. `corners` are on the page."""
    order = np.argsort(corners[..., 2].sum(1))
    corners, colours = corners[order], (lighting(corners, _LIGHT)[:, None] * colours).clip(0, 1)[order]
    # One mesh, as a polygon for each triangle takes several times as long.
    x, y = corners.reshape(-1, 3).T[:2]
    mesh = Triangulation(x, y, np.arange(len(x)).reshape(-1, 3))
    axes.add_collection(TriMesh(mesh, facecolors=np.repeat(colours, 3, 0)), autolim=False)


def _curves(axes: Axes, piece: Piece, points: Array, rest: Array) -> None:
    for number, anatomy in enumerate(piece.anatomies.values()):
        colour, own = nth_colour(number), anatomy.indices
        for run in traced(anatomy.outlines, anatomy.closed):
            axes.plot(*rest[own[run], :2].T, color=FAINT, linewidth=0.7, zorder=1)
            axes.plot(*points[own[run], :2].T, color=colour, linewidth=1.5)
        if not len(anatomy.outlines):
            axes.plot(*np.stack([rest[own, :2], points[own, :2]]).transpose(2, 0, 1), color=FAINT, linewidth=0.8)
            axes.scatter(
                points[own, 0],
                points[own, 1],
                color=colour,
                s=np.clip(600 / len(points), 1, 16),
                zorder=3,
                linewidths=0,
            )


def shape_grid(space: Space, shapes: list[Mapping[str, Array]], titles: list[str], columns: int, title: str) -> Figure:
    drawing, mean = ShapeDrawing(space, shapes), space.points(space.mean)
    rows, height = -(-len(shapes) // columns), min(2.8, 4.5 / drawing.width)
    size = max(columns * max(height * drawing.width, 2.2) + 0.3, 6), rows * (height + 0.7) + 0.5
    figure = Figure(size, layout="constrained")
    farthest = max(np.linalg.norm(shape[s] - mean[s], axis=1).max() for shape in shapes for s in mean)
    for number, (shape, caption) in enumerate(zip(shapes, titles, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number)
        drawing.draw(axes, shape, farthest)
        axes.set_title(caption, loc="center", fontweight="normal", fontsize=10)
    solid = any(piece.faces is not None for piece in space.pieces.values())
    legend = "Orange: far from the mean shape" if solid else "Grey: the mean shape"
    headline(figure, f"{title}. {legend}.")
    return figure


def modes_figure(space: Space) -> Figure:
    """Two modes to a row, each at both ends of its range."""
    shapes: list[Mapping[str, Array]] = []
    titles = []
    for mode, share in enumerate(space.variances[: min(len(space.modes), MOST_MODES)] / space.variances.sum()):
        for step in (-REACH, REACH):
            shapes.append(space.instance(np.append(np.zeros(mode), step)))
            titles.append(f"Mode {mode + 1} ({share:.1%}) at {step:+} sd".replace("-", "−"))
    return shape_grid(space, shapes, titles, min(len(shapes), 4), space.titled(f"The modes of {space.name}"))


def quality_figure(space: Space, quality: Quality) -> Figure:
    figure = Figure((11, 3.4), layout="constrained")
    panels = {
        "Compactness": (quality.compactness, "Share of the variance"),
        "Generalisation": (quality.generalisation, f"Error on a case left out, {space.units}"),
        "Specificity": (quality.specificity, f"Random shape to nearest case, {space.units}"),
    }
    for axes, (title, (values, label)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.plot(quality.counts, values, color=COLOURS[0], marker="o", markersize=3)
        axes.set(title=title, xlabel="Modes", ylabel=label, ylim=(0, 1.08 * values.max()))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(True)
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    return figure
