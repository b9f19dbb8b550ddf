"""`start: mean`: the anatomy's usual place in the image frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.io.image import Image
from modelgraph.shape.pose import SCALE, place


class Found(NamedTuple):
    placement: Array
    """The pose from the source's model space to the world."""
    score: float = 1.0
    """How much the image there looks like the anatomy: about 1 if it does, and 0 if not."""
    handedness: float = 0.0
    """Toward 1 if it looks the right way round, and toward −1 if it looks mirrored."""
    merit: float = 1.0
    """The score, raised if the anatomy is where it usually is."""


class Start(Protocol):
    def find(self, image: Image, memo: dict[Any, Any]) -> Found:
        """`memo` keeps work on the pixels for the views that follow."""


def log_extent(image: Image) -> float:
    return float(np.log(np.ptp(image.bounds, axis=0)).mean())


@stored("mean_start")
@dataclass(frozen=True, eq=False)
class MeanStart:
    pose: Array
    """With its translation as shares of the image's sides."""
    follows_extent: bool
    """Whether the anatomy is larger in a larger image, rather than of one size in the world."""

    def find(self, image: Image, memo: dict[Any, Any]) -> Found:
        (low, high), pose = image.bounds, self.pose.copy()
        pose[: len(low)] = low + pose[: len(low)] * (high - low)
        pose[SCALE] += self.follows_extent * log_extent(image)
        return Found(pose)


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
        return sum(
            np.abs(place(start.find(image, {}).placement, mean) - place(pose, mean)).sum() for image, pose in pairs
        )

    return fixed if error(fixed) < 0.99 * error(following) else following
