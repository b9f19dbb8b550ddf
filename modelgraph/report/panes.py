"""Flat views of an image: the picture itself, or slices of a volume in three planes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image as Pillow

from modelgraph.arrays import Array
from modelgraph.io.image import Image, transformed

# The RAS axes that run across and down each slice. Both are reversed, as radiologists view them.
SLICES = {"axial": (0, 1), "coronal": (0, 2), "sagittal": (1, 2)}
CHI2_95 = -2 * np.log(0.05)  # of a Gaussian in a plane
WINDOW_SAMPLES = 100_000
MOST_SLICES = 32  # in each plane of a report


class Pane(NamedTuple):
    """A rectangle in a plane of the user's coordinates."""

    name: str
    axes: tuple[int, int]
    start: Array
    """Its top left corner along `axes`: the outer edge of that pixel, not its centre."""
    end: Array
    level: float = 0.0
    """Where a slice lies along the remaining axis."""
    levels: Sequence[float] = (0.0,)
    """Of all the slices that can be paged through, rising evenly."""

    def shares(self, points: Array) -> Array:
        """Where points fall, from (0, 0) at the top left to (1, 1) at the bottom right."""
        return (points[..., self.axes] - self.start) / (self.end - self.start)

    def heights(self, points: Array) -> Array:
        """The signed distance of points from a slice."""
        return points[..., 3 - sum(self.axes)] - self.level


def whole(shape: tuple[int, ...]) -> Pane:
    return Pane("", (0, 1), np.full(2, -0.5), np.array(shape[::-1]) - 0.5)


def around(points: Array) -> Pane:
    """For 2D landmarks that have no image."""
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    margin = 0.2 * (high - low).max() or 1
    return Pane("", (0, 1), low - margin, high + margin)


def slices(points: Array) -> list[Pane]:
    """Squares round the landmarks, through their middle, with slices from a little before them to a little beyond."""
    points = points[np.isfinite(points).all(1)]
    middle, reach = (points.min(0) + points.max(0)) / 2, max(0.75 * np.ptp(points, axis=0).max(), 10)
    panes = []
    for name, axes in SLICES.items():
        depths, centre = points[:, 3 - sum(axes)], middle[list(axes)]
        half = max(0.55 * np.ptp(depths), 0.1 * reach)
        levels = middle[3 - sum(axes)] + np.linspace(-half, half, MOST_SLICES)
        panes.append(Pane(name, axes, centre + reach, centre - reach, _level(depths), levels.tolist()))
    return panes


def voxel_steps(image: Image) -> Array:
    """How far apart a volume's voxels lie along each RAS axis."""
    return abs(image.affine[:-1, :-1]).max(1)


def whole_volume(image: Image) -> list[Pane]:
    """All of it, with a slice for each layer of voxels."""
    low, high = np.sort(image.to_user(image.bounds), 0)
    counts = np.maximum(np.rint((high - low) / voxel_steps(image)), 1)
    panes = []
    for name, axes in SLICES.items():
        depth = 3 - sum(axes)
        levels = low[depth] + (np.arange(counts[depth]) + 0.5) * (high - low)[depth] / counts[depth]
        panes.append(Pane(name, axes, high[list(axes)], low[list(axes)], float(np.median(levels)), levels.tolist()))
    return panes


def _level(coordinates: Array) -> float:
    """Their mean, unless that falls in a gap, as between two kidneys: then the middle of the larger side."""
    offsets = coordinates - coordinates.mean()
    if abs(offsets).min() <= 0.05 * np.ptp(coordinates):
        return float(coordinates.mean())
    return float(np.median(max(coordinates[offsets <= 0], coordinates[offsets > 0], key=len)))


def panes_of(image: Image, points: Array) -> list[Pane]:
    return [whole(image.pixels.shape)] if image.dimension == 2 else slices(points)


def pictures(image: Image, panes: list[Pane], side: int) -> list[Pillow.Image]:
    """Grey pictures that fill the panes exactly, no longer than `side`, with one window for all."""
    planes = [image.pixels] if image.dimension == 2 else [_square(image, pane, side) for pane in panes]
    low, high = window(planes)
    out = []
    for plane in planes:
        size = tuple(max(round(n * min(side / max(plane.shape), 1)), 1) for n in plane.shape[::-1])
        small = Pillow.fromarray(plane.astype(np.float32)).resize(size, Pillow.Resampling.BOX)  # type: ignore[arg-type]
        grey = np.nan_to_num((np.asarray(small) - low) * (255 / (high - low)))
        out.append(Pillow.fromarray(grey.clip(0, 255).round().astype(np.uint8)))
    return out


def window(planes: Sequence[Array]) -> tuple[float, float]:
    """The values for black and white. A few extreme pixels, such as a burnt-in label, do not set them."""
    step = max(int(np.sqrt(sum(plane.size for plane in planes) / WINDOW_SAMPLES)), 1)
    values = np.concatenate([plane[::step, ::step].ravel() for plane in planes]).astype(float)
    values = values[np.isfinite(values)]
    for tails in ([0.2, 99.8], [0, 100]):
        low, high = np.percentile(values, tails) if len(values) else (0, 0)
        if high > low:
            return float(low), float(high)
    return float(low), float(low) + max(abs(float(low)), 1)


def _square(image: Image, pane: Pane, side: int) -> Array:
    count = int(np.clip(2 * abs(pane.end - pane.start).max() / image.spacing.min(), 32, side))
    return sampled(image, pane, (count, count))


def sampled(image: Image, pane: Pane, size: Sequence[int]) -> Array:
    """A slice of that width and height. It is NaN outside the volume."""
    from scipy.ndimage import map_coordinates

    shares = np.stack(np.meshgrid(*((np.arange(count) + 0.5) / count for count in size)), -1)
    points = np.full((*shares.shape[:2], 3), pane.level)
    points[..., pane.axes] = pane.start + shares * (pane.end - pane.start)
    indices = transformed(image.to_index, image.to_world(points))[..., ::-1]
    values = map_coordinates(image.pixels, np.moveaxis(indices, -1, 0), np.float32, order=1, mode="nearest")
    inside = ((indices >= -0.5) & (indices <= np.subtract(image.pixels.shape, 0.5))).all(-1)
    return np.where(inside, values, np.nan)


def ellipses(covariance: Array, axes: tuple[int, int]) -> Array:
    """(n, 3): the long and short half-axes of each 95% ellipse in a plane, and the long one's angle from 0 to π."""
    (xx, xy), (_, yy) = np.moveaxis(np.nan_to_num(covariance[:, axes][:, :, axes], posinf=0, neginf=0), 0, -1)
    middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    halves = np.sqrt(CHI2_95 * np.maximum([middle + spread, middle - spread], 0))
    return np.c_[halves.T, np.arctan2(2 * xy, xx - yy) / 2 % np.pi]


def cut(points: Array, faces: Array, pane: Pane) -> Array:
    """(m, 2, 3): the segments in which a slice cuts a surface."""
    edges = np.stack([faces, np.roll(faces, -1, 1)], -1)
    above = pane.heights(points) > 0
    ends = points[edges[above[edges[..., 0]] != above[edges[..., 1]]]]  # two edges of each triangle that is cut
    first, second = pane.heights(ends).T
    return (ends[:, 0] + (first / (first - second))[:, None] * (ends[:, 1] - ends[:, 0])).reshape(-1, 2, 3)
