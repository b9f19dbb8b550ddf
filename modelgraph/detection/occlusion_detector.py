"""Finding what hides the anatomy: implants, shields, labels, collimator edges and the image's own border.

The detector knows how bright and how rough each place round the anatomy usually is. An occluder is a patch that is far
from that, together with the like patches that it touches.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelgraph.appearance.protocol import FOLDS, Learned
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, spaced, spaced_indices
from modelgraph.detection.occlusion import OcclusionMap
from modelgraph.io.archive import stored
from modelgraph.kernels.patches import match_brightness, patch_statistics
from modelgraph.parallel.threads import thread_map
from modelgraph.shape.pose import compose, translation

PATCHES = {2: 56, 3: 16}  # along the longest side
SMALLEST_PATCH = 3  # pixels
LEAST_ROUGHNESS = 0.002  # roughness, as a share of the anatomy's contrast, below which all is alike
LEAST_THRESHOLD = 3.5  # the fewest standard deviations at which patches are suspect
CLEAN_SHARE = 0.9  # share of training images in which nothing is to be found
FRAMED_SHARE = 0.95  # of the training images that must reach a patch, for its absence to count as hidden
MAX_CASES = 200


def patch_values(view: View, centres: Array, offsets: Array) -> Array:
    """(2, patches): the mean and standard deviation of the pixels at `offsets` round each centre in model space."""
    to_index = np.zeros((3, centres.shape[1] + 1))
    to_index[: centres.shape[1]] = view.to_index[:-1]
    pixels, out, turn = view.pixels, np.empty((2, len(centres))), to_index[:, :-1].T
    patch_statistics(
        pixels.reshape(-1, *pixels.shape[-2:]), to_index[:, -1].copy(), centres @ turn, offsets @ turn, out
    )
    return out


@stored("occlusion_detector")
@dataclass(frozen=True, eq=False)
class OcclusionDetector:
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
        return patch_values(view, *self._grid)

    def _matched(self, core: Array) -> tuple[float, float, float]:
        """The gain and offset to the stored units, which occluders do not sway; and the intensity correlation."""
        rows = core[0], core[1], self.means[0, self.core], 3 * self.deviations[0, self.core]
        if (outside := np.isnan(core[0])).all():
            return 1, 0, 0
        seen, rough, mean, slack = (row[~outside] for row in rows) if outside.any() else rows
        low, middle, high = np.sort(seen)[[len(seen) // 4, len(seen) // 2, 3 * len(seen) // 4]].tolist()
        # What is flat or stands out may be an occluder or the anatomy itself, so each reading is tried.
        textured, count = rough > 0, len(seen)
        plain = textured & (np.abs(seen - middle) <= 3 * (high - low))
        starts = [1.0 * kept for kept in (textured, plain) if count / 2 < np.count_nonzero(kept) < count]
        return min(match_brightness(seen, mean, slack, weights) for weights in [np.ones(count), *starts])[1:]

    def standardised(self, raw: Array) -> tuple[Array, float]:
        """In the detector's units, and the correlation."""
        gain, offset, correlation = self._matched(raw.compress(self.core, 1))
        return np.array([raw[0] * gain + offset, np.log(raw[1] * gain + LEAST_ROUGHNESS)]), correlation

    def z_scores(self, standard: Array) -> Array:
        """How many standard deviations off in brightness and too smooth the least outlying of a block of patches is."""
        scores = (standard - self.means) / self.deviations
        least = np.fmax(np.sqrt(scores[0] ** 2 + np.minimum(scores[1], 0) ** 2), 0).reshape(self.counts)
        for axis in range(least.ndim):
            along = least.swapaxes(0, axis)
            along[1:-1] = np.minimum(np.minimum(along[:-2], along[2:]), along[1:-1])
            along[0] = along[-1] = 0
        return least

    def inspected(self, view: View, centre: Array, robust: bool) -> tuple[View, float]:
        """The view with what may hide the anatomy, which is at `centre` in it, and its intensity correlation."""
        centred = replace(view, placement=compose(view.placement, translation(centre)))
        if not robust:
            return view, self.standardised(self.measure(centred))[1]
        raw = self.measure(centred)
        standard, correlation = self.standardised(raw)
        off_image = (np.isnan(raw[0]) & (self.framed | np.isnan(raw[0, self.core]).all())).reshape(self.counts)
        found = self._mapped(off_image, centre)._replace(certain=True) if off_image.any() else None
        if (seeds := self.z_scores(standard) > self.threshold).any():
            hidden = off_image | self._grown(seeds, standard.reshape(2, *self.counts))
            found = self._mapped(hidden, centre)._replace(off_image=found)
        return replace(view, occlusion=found), correlation

    def _mapped(self, hidden: Array, centre: Array) -> OcclusionMap:
        from scipy import ndimage

        clearance = np.where(hidden, -0.5, ndimage.distance_transform_edt(~hidden) - 0.75)
        return OcclusionMap(self.corner + centre, self.patch, clearance * self.patch)

    def _grown(self, seeds: Array, standard: Array) -> Array:
        """Each seed's region of like patches, which goes on where such patches would not be outliers by themselves."""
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


def train_occlusion_detector(
    views: Sequence[View], folds: Array, mean: Array, pixel: float
) -> Learned[OcclusionDetector]:
    views, folds = spaced(views, MAX_CASES), folds[spaced_indices(len(views), MAX_CASES)]
    (low, high), dimension = views[0].bounds, mean.shape[1]
    patch = max((high - low).max() / PATCHES[dimension], SMALLEST_PATCH * pixel)
    counts = [max(int(side / patch) + 1, 3) for side in high - low]
    centres = np.indices(counts).reshape(dimension, -1).T * patch + low
    core = ((centres > mean.min(0) - 2 * patch) & (centres < mean.max(0) + 2 * patch)).all(1)
    detector = OcclusionDetector(
        low, patch, counts, core, np.ones((2, len(centres))), np.ones((2, len(centres))), core, LEAST_THRESHOLD
    )
    raws = np.array(thread_map(lambda view: detector.measure(view.fresh()), views))
    seen = np.ma.masked_invalid(raws[:, 0])
    first = (seen - seen[:, core].mean(1)[:, None]) / (seen[:, core].std(1)[:, None] + 1e-30)
    detector = replace(detector, means=np.tile(first.mean(0).filled(0), (2, 1)))
    standard = np.ma.masked_invalid([detector.standardised(raw)[0] for raw in raws])
    *held_out, whole = (_from_patches(detector, standard[folds != fold]) for fold in range(FOLDS + 1))
    peaks = [
        held_out[fold].z_scores(held_out[fold].standardised(raw)[0]).max()
        for fold, raw in zip(folds, raws, strict=True)
    ]
    threshold = max(LEAST_THRESHOLD, float(np.quantile(peaks, CLEAN_SHARE)))
    return Learned(whole, held_out).map(lambda one: replace(one, threshold=threshold))


def _from_patches(detector: OcclusionDetector, standard: np.ma.MaskedArray) -> OcclusionDetector:
    # Where few images reach, or all agree by chance, the variance leans on that of the whole detector.
    count, variances = standard.count(0), standard.var(0).filled(0)
    pooled = standard.var(0).mean(1).filled(1)[:, None] + 1e-4
    deviations = np.sqrt((count * variances + 4 * pooled) / (count + 4) + 0.1 * pooled)
    means = np.where(count >= 3, standard.mean(0).filled(0), standard.mean((0, 2)).filled(0)[:, None])
    return replace(detector, means=means, deviations=deviations, framed=count[0] > FRAMED_SHARE * len(standard))
