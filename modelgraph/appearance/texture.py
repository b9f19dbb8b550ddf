"""`texture`: sample a box round the node through a thin-plate spline, and compare it with its reconstruction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from modelgraph.appearance.features.resampling import resampled
from modelgraph.appearance.protocol import Examples, Learned, Scene
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.errors import InputError
from modelgraph.io.archive import stored
from modelgraph.io.image import transformed
from modelgraph.kernels import texture as kernels
from modelgraph.kernels.texture import Level
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import radius
from modelgraph.shape.statistics import mode_count, pca

SAMPLES = {2: 3000, 3: 8000}  # of a node with no `step`
MOST_SAMPLES = 1_000_000
MOST_NUMBERS = 100_000_000  # in a warp
BLUR = 0.5  # steps
MARGIN = 0.5  # of the mean shape's error, for a node with no `margin`
REFERENCE_WEIGHT = 0.003  # where `alpha: auto` starts; a texture's energy lies in 0 to 1


@stored("texture")
@dataclass(frozen=True, eq=False)
class Texture:
    step: float
    """In model space."""
    warp: Array
    """(1 + shape modes, d, samples): the grid round the mean shape, then how the spline moves it with each mode."""
    similarity: str
    textures: Array
    """(1 + modes, samples): the mean less its part along the modes, then the orthonormal modes."""

    @property
    def odds(self) -> float:
        return REFERENCE_WEIGHT

    def level(self, view: View) -> Level:
        return view.remember(("texture", self.step), lambda: make_level(view, self.step))

    def sample(self, view: View, parameters: Array) -> Array:
        """The image under the node, with zero mean and unit variance."""
        out, work = np.empty(self._packed.samples, np.float32), kernels.Work.of(self._packed.samples)
        kernels.sample(self._packed, self.level(view), np.array(parameters), work, out)
        return out

    def energy(self, view: View, parameters: Array) -> float:
        level, work = view.remember(self, lambda: (self.level(view), kernels.Work.of(self.warp.shape[2])))
        return kernels.dissimilarity(self._packed, level, np.ascontiguousarray(parameters), work)

    @cached_property
    def _packed(self) -> kernels.Packed:
        _, dimension, count = self.warp.shape
        counts = np.arange(count + 1)
        arrays = (
            kernels.padded(self.warp),
            kernels.padded(self.textures),
            (counts * np.log(counts.clip(1))).astype(np.float32),
        )
        return kernels.Packed(count, dimension, kernels.SIMILARITIES.index(self.similarity), bin_count(count), *arrays)


def bin_count(samples: int) -> int:
    """Fewer for a small node, as a histogram of mostly empty cells measures only noise."""
    return min(max(math.isqrt(samples // 2), 4), kernels.BINS)


def make_level(view: View, step: float) -> Level:
    """Its pixels are a step wide, but none smaller than the image's."""
    image, dimension = view.image, view.image.dimension
    steps = step * view.zoom / image.spacing
    strides, sigmas = np.maximum(steps, 1), np.maximum(BLUR * steps, 0.5)
    corners = transformed(view.to_index, np.array(list(product(*view.bounds.T))))
    last = np.array(image.pixels.shape[::-1]) - 1
    low, high = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0))], 0, last).astype(int)
    size = np.maximum((high - low) // strides + 1, 2).astype(np.int64)
    pixels = image.pixels[tuple(map(slice, low[::-1], high[::-1] + 1))]
    pixels = resampled(pixels, np.zeros(dimension), strides, size, sigmas)
    darkest, brightest, quads = pixels.min(), pixels.max(), np.zeros(pixels.size, np.uint64)
    if brightest - darkest > 1e-5 * abs(brightest):  # by more than rounding
        kernels.pack(pixels.ravel(), size[0], darkest, kernels.WHITE / (brightest - darkest), quads)
    to_level = np.zeros((3, 4))
    to_level[:dimension, :dimension] = view.to_index[:-1, :-1] / strides[:, None]
    to_level[:dimension, 3] = (view.to_index[:-1, -1] - low) / strides
    return Level(quads, np.append(size, [1] * (3 - dimension)).astype(np.int64), to_level)


def train(scene: Scene, nodes: Sequence[Examples]) -> list[Learned[Texture]]:
    blanks = [_blank(scene, node) for node in nodes]
    samples = [np.empty((len(n.views), b.warp.shape[2]), np.float32) for n, b in zip(nodes, blanks, strict=True)]

    def read(index: int) -> None:
        view = scene.views[index].fresh()
        for node, blank, rows in zip(nodes, blanks, samples, strict=True):
            for row in np.flatnonzero(node.views == index):
                rows[row] = blank.sample(view, node.parameters[row])

    def learn(index: int) -> Learned[Texture]:
        folds, modes = scene.folds[nodes[index].views], nodes[index].settings.modes
        kept = [folds != fold for fold in range(-1, scene.folds.max() + 1)]
        full, *held_out = (replace(blanks[index], textures=_textures(samples[index][rows], modes)) for rows in kept)
        return Learned(full, held_out)

    thread_map(read, range(len(scene.views)), "Sampling textures")
    return thread_map(learn, range(len(nodes)))


def _textures(samples: Array, modes: float | str) -> Array:
    mean = samples.mean(0, dtype=float)
    basis, variances = pca(samples - mean)
    basis = basis[: mode_count(variances, modes)]
    return np.vstack([mean - basis @ mean @ basis, basis]).astype(np.float32)


def _blank(scene: Scene, node: Examples) -> Texture:
    """Where the node samples, with no textures yet."""
    settings, mean = node.settings, node.shape.mean
    low, high = mean.min(0), mean.max(0)
    if settings.margin is None:  # a small node needs surroundings, and must still overlap them at the start
        margin = max(MARGIN * scene.error, 2 * scene.error - radius(mean), 4 * scene.pixel)
    else:
        margin = settings.margin * scene.pixel
    sides = high - low + 2 * margin
    usual = max((sides.prod() / SAMPLES[len(sides)]) ** (1 / len(sides)), scene.pixel)
    step = settings.step * scene.pixel if settings.step else usual
    counts = np.maximum(sides // step + 1, 4)
    most = min(MOST_SAMPLES, MOST_NUMBERS // (len(sides) * (1 + len(node.shape.basis))))
    if counts.prod() > most:
        raise InputError(
            f"nodes.{node.name}.appearance: would take {counts.prod():,.0f} samples, and the limit for this node is "
            f"{most:,}. Give a larger step or a smaller margin."
        )
    axes = [centre + step * (np.arange(n) - (n - 1) / 2) for centre, n in zip((low + high) / 2, counts, strict=True)]
    grid = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1]).reshape(len(axes), -1)
    warp = np.concatenate([grid[None], _spline(node.shape, grid.T)]).astype(np.float32, order="C")
    return Texture(float(step), warp, settings.similarity, np.zeros((0, grid.shape[1]), np.float32))


def _spline(shape: ShapeModel, grid: Array) -> Array:
    """(modes, d, samples): each shape mode's displacements, carried to the grid by the thin-plate spline."""
    from scipy.interpolate import RBFInterpolator

    count, dimension = shape.mean.shape
    _, extents, axes = np.linalg.svd(shape.mean / math.sqrt(count), full_matrices=False)
    # Landmarks on a line or plane say nothing of the way across it, so there the spline is constant.
    axes = axes[extents > 0.03 * radius(grid)] / radius(grid)
    if not len(axes) or not len(shape.basis):
        return np.zeros((len(shape.basis), dimension, len(grid)))
    moves = shape.basis.reshape(-1, count, dimension).swapaxes(0, 1)
    kernel = "linear" if len(axes) == 3 else "thin_plate_spline"  # r is the thin plate's kernel in 3D
    spline = RBFInterpolator(shape.mean @ axes.T, moves, kernel=kernel, degree=1, smoothing=1e-6)
    return np.moveaxis(spline(grid @ axes.T), 0, -1)
