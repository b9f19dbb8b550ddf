"""`start: mean`: the anatomy's mean pose in the image frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelgraph.appearance.view import Memo
from modelgraph.arrays import Array
from modelgraph.detection.protocol import Detection
from modelgraph.io.archive import stored
from modelgraph.io.image import Image
from modelgraph.shape.pose import SCALE, place


def log_extent(image: Image) -> float:
    return float(np.log(np.ptp(image.bounds, axis=0)).mean())


@stored("mean_start")
@dataclass(frozen=True, eq=False)
class MeanStart:
    pose: Array
    """With its translation as shares of the image's sides."""
    follows_extent: bool
    """Whether the anatomy is larger in a larger image, rather than of one size in the world."""

    def detect(self, image: Image, memo: Memo, any_way: bool = False) -> list[Detection]:
        return [] if any_way else [Detection(self.placement(image))]

    def placement(self, image: Image) -> Array:
        (low, high), pose = image.bounds, self.pose.copy()
        pose[: len(low)] = low + pose[: len(low)] * (high - low)
        pose[SCALE] += self.follows_extent * log_extent(image)
        return pose


def train_mean_start(images: Sequence[Image], poses: Array, mean: Array) -> MeanStart:
    """`poses` place `mean` on each image's landmarks."""
    shares = poses.copy()
    for share, image in zip(shares, images, strict=True):
        low, high = image.bounds
        share[: len(low)] = (share[: len(low)] - low) / (high - low)
    fixed = MeanStart(shares.mean(0), False)
    shares[:, SCALE] -= [log_extent(image) for image in images]
    following = MeanStart(shares.mean(0), True)

    def error(start: MeanStart) -> float:
        pairs = zip(images, poses, strict=True)
        return sum(np.abs(place(start.placement(image), mean) - place(pose, mean)).sum() for image, pose in pairs)

    return fixed if error(fixed) < 0.99 * error(following) else following
