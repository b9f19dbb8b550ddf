"""`heatmap`: the energy −log(floor + map smoothed at this scale), for each landmark of a node.

A look gives that energy's quadratic bound round the nearest peak, weighted by the share of the smoothed map in the
sum. Where the map is below the floor a landmark feels no pull, however high a peak stands elsewhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelgraph.appearance.heatmap.maps import read_masses
from modelgraph.appearance.protocol import Evidence, Examples, Learned, Scene
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, spaced_indices
from modelgraph.io.archive import stored
from modelgraph.io.image import transformed
from modelgraph.kernels.pose import POSE
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import SCALE, unplace

FLOOR = math.exp(-(3**2) / 2)  # a whole peak's pull fades three widths away
WIDTH_RATIO = 1.6  # between the widths of two scales
MEAN_SHIFT_STEPS = 8  # mean-shift steps to a peak
MEASURED_CASES = 24  # training cases on which the detector's error is measured


@stored("heatmap")
@dataclass(frozen=True, eq=False)
class Heatmap:
    node: str
    indices: Array
    shape: ShapeModel
    widths: Array
    """Of the smoothing at each scale, in model space."""

    @property
    def scales(self) -> int:
        return len(self.widths)

    def precision(self, scale: int) -> Array:
        return self.shape.jacobian @ self.shape.jacobian.T / self.widths[scale] ** 2

    def masses(self, view: View) -> tuple[Array, Array]:
        """Each map's points in model space, and their weights."""
        grid = view.image.pixels.shape
        places, weights = read_masses(view.files[self.node], view.case, self.indices, grid)
        return transformed(np.linalg.inv(view.to_index), places * grid[::-1] - 0.5), weights

    def look(self, view: View, scale: int, parameters: Array, robust: bool) -> Evidence:
        shape = self.shape
        places, weights = view.remember(("heatmap", self.node), lambda: self.masses(view))
        width = self.widths[scale] * math.exp(-parameters[SCALE])
        # Look round a plausible shape, or a landmark that a wrong peak drew away would go on seeing only that peak.
        plausible = parameters.copy()
        plausible[POSE:] *= shape.variances / (shape.variances + width**2)
        points = shape.instance(np.append(np.zeros(POSE), plausible[POSE:]))
        offsets = (unplace(parameters, places) - points[:, None]) / width
        support, shifts, curvatures = _nearest_peaks(offsets, weights)
        jacobian = shape.jacobian.reshape(shape.size, *points.shape)
        pulled = np.einsum("kni,nij->knj", jacobian, curvatures).reshape(shape.size, -1)
        precision = pulled @ shape.jacobian.T
        damping = np.diag(1e-6 * shape.spreads**2 + ~shape.free)
        moves = np.linalg.solve(precision + damping, pulled @ (width * shifts).ravel())
        target = shape.parameters(shape.instance(plausible, moves[None]), plausible)
        return Evidence(target, precision / width**2, support)


def _nearest_peaks(offsets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """In units of the smoothing's width: each map's share above the floor, the way to its peak, and its curvature.

    At a peak of the smoothed map, the curvature of −log is I minus the covariance of the mass under the window.
    Along a ridge that is 0, so the landmark may slide.
    """
    shifts = np.zeros(offsets[:, 0].shape)
    heights = []
    for _ in range(MEAN_SHIFT_STEPS):
        near = weights * np.exp(-0.5 * ((offsets - shifts[:, None]) ** 2).sum(-1))
        heights.append(near.sum(1))
        near /= heights[-1][:, None] + 1e-300
        shifts = np.einsum("np,npi->ni", near, offsets)
    apart = offsets - shifts[:, None]
    values, axes = np.linalg.eigh(np.einsum("np,npi,npj->nij", near, apart, apart))
    support = heights[0] / (heights[0] + FLOOR)
    curvatures = (axes * np.clip(1 - values, 0, 1)[:, None]) @ axes.mT
    return support, shifts * (support > 1e-3)[:, None], curvatures * support[:, None, None]


def train(scene: Scene, nodes: Sequence[Examples]) -> list[Learned[Heatmap]]:
    """Only the widths are learned: from the start's error down to the detector's own."""
    learned = []
    for node in nodes:
        model = Heatmap(node.name, node.indices, node.shape, np.zeros(0))
        residuals = np.linalg.norm(node.shape.instance(node.rests) - node.points, axis=-1)
        finest = math.hypot(scene.pixel, _detector_error(model, scene, node))
        coarsest = max(1.5 * scene.error, float(np.sqrt((residuals**2).mean())), WIDTH_RATIO * finest)
        widths = np.geomspace(coarsest, finest, 1 + math.ceil(math.log(coarsest / finest, WIDTH_RATIO)))
        model = replace(model, widths=np.append(widths, finest))
        learned.append(Learned(model, [model] * (int(scene.folds.max()) + 1)))
    return learned


def _detector_error(model: Heatmap, scene: Scene, node: Examples) -> float:
    """The usual distance from a label to its map's mass: the peak's error and its width together."""

    def distances(example: int) -> Array:
        places, weights = model.masses(scene.views[node.views[example]])
        gaps = np.linalg.norm(places - node.points[example][:, None], axis=-1)
        order = gaps.argsort(1)
        gathered = np.take_along_axis(weights, order, 1).cumsum(1)
        third = (gathered >= gathered[:, -1:] / 3).argmax(1)  # a wrong peak may hold most of the mass
        return np.take_along_axis(gaps, order, 1)[np.arange(len(gaps)), third][
            (gathered[:, -1] > 0) & node.labelled[example]
        ]

    examples = spaced_indices(len(node.views), MEASURED_CASES).tolist()
    found = np.concatenate(thread_map(distances, examples))
    return float(np.median(found)) if len(found) else scene.error
