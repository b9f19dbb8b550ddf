"""Pictures of a region of a shape space, and of a choice of sizes."""

import textwrap
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from scipy.ndimage import gaussian_filter
from skimage.measure import marching_cubes

from modelgraph.arrays import Array
from modelgraph.report.charts import COLOURS, FAINT, INK, headline
from modelgraph.report.shapes import lighting, shape_grid
from modelgraph.shapespace import Cover, Exploration

CUTS = 5  # across each of the first three modes
MOST_DOTS = 1000
MOST_SHAPES = 8
MOST_VOXELS = 64  # along an axis of the 3D picture
_INSIDE = "#93b4f5"


def _heading(found: Exploration) -> str:
    return textwrap.shorten(f"{found.space.titled(found.name)}: {found.where}", 110, placeholder=" …")


def _anchor(found: Exploration) -> Array:
    """The places of a node for cuts to pass through: the largest component's representative, or else the mean."""
    grid = found.nodes.grid
    coefficients = found.largest[0].coefficients if found.largest else np.zeros(grid.modes)
    return np.abs(grid.axis[:, None] - coefficients).argmin(0)


def _at(found: Exploration, places: Array, modes: list[int]) -> str:
    axis = found.nodes.grid.axis
    return ", ".join(f"mode {mode + 1} = {round(axis[places[mode]], 2) + 0:g}" for mode in modes).replace("-", "−")


def slices_figure(found: Exploration) -> Figure:
    """Rows of parallel cuts in the first three modes. Further modes get a row of cuts against the first."""
    grid, anchor = found.nodes.grid, _anchor(found)
    cuts: list[tuple[tuple[int, ...], Array, list[int]]] = []
    if grid.modes < 3:
        cuts.append((tuple(range(grid.modes)), anchor, []))
    for pair in combinations(range(3), 2) if grid.modes >= 3 else ():
        across = 3 - sum(pair)
        places = np.linspace(0, grid.resolution - 1, CUTS + 2)[1:-1].round().astype(int)
        places[np.abs(places - anchor[across]).argmin()] = anchor[across]
        cuts += [(pair, np.where(np.arange(grid.modes) == across, place, anchor), [across]) for place in places]
    cuts += [((0, mode), anchor, [1, 2]) for mode in range(3, min(grid.modes, 3 + CUTS))]
    rows, columns = -(-len(cuts) // CUTS), min(len(cuts), CUTS)
    figure = Figure((12, 2.5 * rows + 0.9) if columns > 1 else (7.5, 3 * grid.modes + 0.5), layout="constrained")
    for number, (modes, through, named) in enumerate(cuts, 1):
        axes = figure.add_subplot(rows, columns, number)
        _cut(axes, found, modes, through)
        axes.set_title(_at(found, through, named), fontweight="normal", fontsize=9)
    rest = f"\nOtherwise {_at(found, anchor, list(range(3, grid.modes)))}." if grid.modes > 3 else ""
    headline(figure, _heading(found) + rest)
    dot: Any = {"color": INK, "marker": "o", "linestyle": "", "markersize": 4}
    keys = [
        Patch(color=_INSIDE, label="meets the criterion"),
        Line2D([], [], **dot, label="case near the cut that meets it"),
        Line2D([], [], **dot, markerfacecolor="none", label="case that does not"),
    ]
    figure.legend(handles=keys if found.space.names else keys[:1], loc="outside lower center", ncols=3)
    return figure


def _cut(axes: Axes, found: Exploration, modes: tuple[int, ...], through: Array) -> None:
    grid, flat = found.nodes.grid, len(modes) == 1
    edge = grid.limit * (1 + 1 / (grid.resolution - 1))
    inside = np.atleast_2d(found.nodes.section(modes, through).T)
    colours = ListedColormap(["#f3f4f6", _INSIDE])
    axes.imshow(inside, colours, vmin=0, vmax=1, origin="lower", extent=(-edge, edge, -edge, edge))
    cases, holds = found.space.coefficients[found.space.real][:MOST_DOTS, : grid.modes], found.cases_inside[:MOST_DOTS]
    gaps = np.abs(np.delete(cases - grid.axis[through], modes, 1))
    near = (gaps[:, :2] <= grid.limit / (CUTS + 1)).all(1)
    x, y = cases[near, modes[0]], cases[near, modes[-1]] * (not flat)
    axes.scatter(x, y, s=14, edgecolors=INK, linewidths=0.7, c=np.where(holds[near], INK, "#00000000").tolist())
    axes.set(xlim=(-edge, edge), ylim=(-edge, edge), xlabel=f"mode {modes[0] + 1}, sd")
    axes.set(yticks=[], aspect=0.2) if flat else axes.set(ylabel=f"mode {modes[1] + 1}, sd")


def solid_figure(found: Exploration) -> Figure:
    """The region in the first three modes, from two sides, with a colour for each of the largest components."""
    grid, anchor = found.nodes.grid, _anchor(found)
    kept = np.unique(np.linspace(0, grid.resolution - 1, MOST_VOXELS).round().astype(int))
    nodes = sum(np.ix_(*(kept * stride for stride in grid.strides[:3]))) + anchor[3:] @ grid.strides[3:]
    rest, triangles, colours = found.nodes.holds(nodes), [], []
    for number, colour in enumerate([*COLOURS[: min(len(found.largest), MOST_SHAPES - 1)], FAINT]):
        own = found.largest[number].nodes.holds(nodes) if colour != FAINT else rest
        rest = rest & ~own
        if own.any():
            vertices, faces, *_ = marching_cubes(_softened(own), 0.5)
            triangles.append(np.interp(vertices - 1, np.arange(len(kept)), grid.axis[kept])[faces])
            colours += [_paler(colour)] * len(faces)
    figure, reach = Figure((11, 5.6), layout="constrained"), (-grid.limit, grid.limit)
    for number, turn in enumerate((-55, 125), 1):
        axes: Any = figure.add_subplot(1, 2, number, projection="3d", azim=turn, elev=22)
        if triangles:
            corners = np.vstack(triangles)
            shaded = np.array(colours) * lighting(corners, np.array([0.45, -0.4, 0.8]))[:, None]
            axes.add_collection3d(Poly3DCollection(corners, facecolors=shaded, edgecolors=shaded, linewidths=0.2))
        axes.set(xlim=reach, ylim=reach, zlim=reach, xlabel="mode 1, sd", ylabel="mode 2, sd", zlabel="mode 3, sd")
        axes.set_box_aspect((1, 1, 1), zoom=0.88)
    where = f" at {_at(found, anchor, list(range(3, grid.modes)))}" if grid.modes > 3 else ""
    headline(figure, f"{_heading(found)}\nFrom two sides{where}")
    return figure


def _softened(inside: Array) -> Array:
    """Above ½ at exactly the nodes inside, with less of a staircase between them, and closed at the map's edge."""
    soft = gaussian_filter(inside.astype(np.float32), 1.2, mode="nearest")
    return np.pad(np.where(inside, soft.clip(0.51), soft.clip(max=0.49)), 1)


def _paler(colour: str) -> Array:
    return 0.3 + 0.7 * np.array(to_rgb(colour))


def representatives_figure(found: Exploration) -> Figure:
    shown, units = found.largest[:MOST_SHAPES], {spread.name: spread.unit for spread in found.measures}
    titles = [
        "\n".join(
            [f"Component {number}: {one.map_share:.1%} of the map"]
            + [f"{name[:30]} = {value:.4g} {units[name]}" for name, value in list(one.measures.items())[:2]]
        )
        for number, one in enumerate(shown, 1)
    ]
    return shape_grid(found.space, [one.shape for one in shown], titles, min(len(shown), 4), f"Shapes of {found.name}")


def cover_figure(found: Cover) -> Figure:
    figure = Figure((11, 3.8), layout="constrained")
    spread, counts = figure.subplots(1, 2, width_ratios=(2.2, 1))
    values = found.values[np.isfinite(found.values)]
    spread.hist(values, 80, range=tuple(np.percentile(values, [0.05, 99.95])), density=True, color=FAINT)
    limits = spread.get_xlim()
    for size in found.sizes:
        spread.axvspan(size - found.tolerance, size + found.tolerance, facecolor=COLOURS[0], alpha=0.25, ec="white")
        spread.axvline(size, color=COLOURS[0], linewidth=1)
    spread.plot(found.case_values, np.zeros(len(found.case_values)), "|", color=INK, markersize=16)
    title = f"{len(found.sizes)} sizes, each ± {found.tolerance:g}, fit {found.population_share:.1%}"
    title = found.space.titled(title)
    population = "Population" + " (ticks: real cases)" * bool(len(found.case_values))
    label = ", ".join(filter(None, [found.measure, found.unit]))
    spread.set(title=title, xlabel=label, ylabel=population, yticks=[], xlim=limits)
    counts.plot(np.arange(len(found.by_count)) + 1, found.by_count, color=COLOURS[0], marker="o", markersize=4)
    counts.set(title="Best share by number of sizes", xlabel="Sizes", ylim=(0, 1.03))
    counts.xaxis.set_major_locator(MaxNLocator(integer=True))
    counts.yaxis.set_major_formatter(PercentFormatter(1))
    counts.grid(True)
    return figure
