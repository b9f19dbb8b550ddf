"""Finding what hides the anatomy: implants, shields, labels, collimator edges and the image's own border.

The atlas knows how bright and how rough each place round the anatomy usually is. An occluder is a patch that is far
from that, together with the like patches that it touches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelgraph.appearance.view import View
from modelgraph.appearance.visibility import Visibility
from modelgraph.arrays import Array, spaced_indices
from modelgraph.io.archive import stored
from modelgraph.kernels.patches import patch_statistics
from modelgraph.parallel import spread

PATCHES = {2: 56, 3: 16}  # along the longest side
SMALLEST_PATCH = 3  # pixels
FLAT = 0.002  # roughness, as a share of the anatomy's contrast, below which all is alike
ODD = 3.5  # the fewest standard deviations at which patches are suspect
KEPT_CLEAN = 0.9  # share of training images in which nothing is to be found
MAX_CASES = 200


@stored("atlas")
@dataclass(frozen=True, eq=False)
class Atlas:
    corner: Array
    patch: float
    counts: Sequence[int]
    core: Array
    """Which patches lie among the landmarks, where brightness is compared."""
    means: Array
    """Of each patch's brightness and log roughness."""
    deviations: Array
    framed: Array
    """Which patches nearly every training image has."""
    threshold: float

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        dimension, side = len(self.counts), {2: 3, 3: 2}[len(self.counts)]
        centres = np.indices(self.counts).reshape(dimension, -1).T * self.patch + self.corner
        return centres, (np.indices((side,) * dimension).reshape(dimension, -1).T - (side - 1) / 2) * self.patch / side

    def measure(self, view: View) -> Array:
        """(2, patches): the raw brightness and roughness."""
        dimension, (centres, offsets) = len(self.counts), self._grid
        to_index = np.zeros((3, dimension + 1))
        to_index[:dimension] = view.to_index[:-1]
        pixels, out = view.pixels, np.empty((2, len(centres)))
        volume = pixels[None] if dimension == 2 else pixels
        patch_statistics(volume, centres @ to_index[:, :-1].T + to_index[:, -1], offsets @ to_index[:, :-1].T, out)
        return out

    def standardised(self, raw: Array) -> tuple[Array, float]:
        """In the atlas's units, by a gain and offset that occluders do not sway; and the brightness's correlation."""
        inside = self.core & ~np.isnan(raw[0])
        seen, usual, slack = raw[0, inside], self.means[0, inside], 3 * self.deviations[0, inside]
        low, middle, high = np.sort(seen)[[len(seen) // 4, len(seen) // 2, 3 * len(seen) // 4]]
        plain = (raw[1, inside] > 0) & (np.abs(seen - middle) <= 3 * (high - low))
        # What stands out may be an occluder or the anatomy itself, so both are tried.
        starts = [np.ones(len(seen)), 1.0 * plain] if 0.5 < plain.mean() < 1 else [np.ones(len(seen))]
        _, gain, offset, likeness = min(_matched(seen, usual, slack, weights) for weights in starts)
        return np.array([raw[0] * gain + offset, np.log(raw[1] * gain + FLAT)]), likeness

    def oddness(self, standard: Array) -> Array:
        """How many standard deviations off in brightness and too smooth the least odd of a block of patches is."""
        scores = (standard - self.means) / self.deviations
        odd = np.fmax(np.hypot(scores[0], np.minimum(scores[1], 0)), 0).reshape(self.counts)
        for axis in range(odd.ndim):
            odd = np.moveaxis(odd, axis, 0)
            odd[1:-1] = np.minimum(np.minimum(odd[:-2], odd[2:]), odd[1:-1])
            odd[[0, -1]] = 0
            odd = np.moveaxis(odd, 0, axis)
        return odd

    def inspect(self, view: View) -> tuple[Visibility | None, float]:
        """What is hidden, if anything is, and the correlation of the image's brightness with the usual."""
        raw = self.measure(view)
        if np.isnan(raw[0, self.core]).all():
            return Visibility(self.corner, self.patch, np.full(self.counts, -self.patch)), 0.0
        standard, likeness = self.standardised(raw)
        seeds = self.oddness(standard) > self.threshold
        hidden = (np.isnan(raw[0]) & self.framed).reshape(self.counts)
        if not (seeds.any() or hidden.any()):
            return None, likeness
        from scipy import ndimage

        if seeds.any():
            hidden |= self._grown(seeds, standard.reshape(2, *self.counts))
        clearance = np.where(hidden, -0.5, ndimage.distance_transform_edt(~hidden) - 0.75)
        return Visibility(self.corner, self.patch, clearance * self.patch), likeness

    def _grown(self, seeds: Array, standard: Array) -> Array:
        """Each seed's region of like patches, which goes on where such patches would not be odd by themselves."""
        from scipy import ndimage

        hidden = ndimage.binary_dilation(seeds, np.ones((3,) * seeds.ndim))
        labels, count = ndimage.label(seeds)
        for label in np.argsort(-np.bincount(labels.ravel())[1:])[: min(count, 6)] + 1:
            bright, rough = standard[:, labels == label]
            slack = 3 * bright.std() + 3 * np.exp(np.median(rough))
            alike = (np.abs(standard[0] - np.median(bright)) <= slack) & (standard[1] <= np.median(rough) + 0.7)
            regions = ndimage.label(alike)[0]
            hidden |= np.isin(regions, regions[alike & (labels == label)])
        return hidden | ndimage.binary_closing(hidden)


def _matched(seen: Array, usual: Array, slack: Array, weights: Array) -> tuple[float, float, float, float]:
    """The misfit, gain, offset and correlation, leaving out what stays further than `slack` from the usual."""
    for _ in range(3):
        mean, centre = (weights @ values / (weights.sum() + 1e-30) for values in (seen, usual))
        ours, theirs = seen - mean, usual - centre
        variance = weights @ theirs**2 + 1e-30
        gain = math.sqrt(variance / (weights @ ours**2 + 1e-30))
        likeness = gain * (weights @ (ours * theirs)) / variance
        misfits = np.minimum(np.abs(gain * ours - theirs) / slack, 1)
        weights = weights * (misfits < 1)
    return misfits @ misfits, gain, centre - gain * mean, float(likeness)


def train_atlas(views: Sequence[View], mean: Array, pixel: float) -> Atlas:
    views = [views[i] for i in spaced_indices(len(views), MAX_CASES)]
    (low, high), dimension = views[0].bounds, mean.shape[1]
    patch = max((high - low).max() / PATCHES[dimension], SMALLEST_PATCH * pixel)
    counts = [max(int(side / patch) + 1, 3) for side in high - low]
    centres = np.indices(counts).reshape(dimension, -1).T * patch + low
    core = ((centres > mean.min(0) - 2 * patch) & (centres < mean.max(0) + 2 * patch)).all(1)
    atlas = Atlas(low, patch, counts, core, np.ones((2, len(centres))), np.ones((2, len(centres))), core, ODD)
    raws = np.array(spread(lambda view: atlas.measure(view.fresh()), views))
    seen = np.ma.masked_invalid(raws[:, 0])
    first = (seen - seen[:, core].mean(1)[:, None]) / (seen[:, core].std(1)[:, None] + 1e-30)
    atlas = replace(atlas, means=np.tile(first.mean(0).filled(0), (2, 1)), framed=seen.count(0) > 0.95 * len(views))
    standard = np.ma.masked_invalid([atlas.standardised(raw)[0] for raw in raws])
    # Where few images reach, or all agree by chance, the variance leans on that of the whole atlas.
    count, variances = standard.count(0), standard.var(0).filled(0)
    pooled = standard.var(0).mean(1).filled(1)[:, None] + 1e-4
    deviations = np.sqrt((count * variances + 4 * pooled) / (count + 4) + 0.1 * pooled)
    means = np.where(count >= 3, standard.mean(0).filled(0), standard.mean((0, 2)).filled(0)[:, None])
    atlas = replace(atlas, means=means, deviations=deviations)
    peaks = [atlas.oddness(atlas.standardised(raw)[0]).max() for raw in raws]
    return replace(atlas, threshold=max(ODD, 1.1 * float(np.quantile(peaks, KEPT_CLEAN))))
