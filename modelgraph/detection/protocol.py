"""What a detector gives a fit to start from."""

from dataclasses import replace
from typing import NamedTuple, Protocol

from modelgraph.appearance.view import Memo
from modelgraph.arrays import Array
from modelgraph.io.image import Image

POSE_PRIOR = 0.2  # added to the score of a pose where the training images have the anatomy
RIVAL_SCORE = 0.6  # of the best hypothesis's score, the least with which another is fitted


class Detection(NamedTuple):
    """One hypothesis of where the anatomy is."""

    placement: Array
    """The pose from the source's model space to the world."""
    score: float = 1.0
    """How much the image there looks like the anatomy: about 1 if it does, and 0 if not."""
    handedness: float = 0.0
    """Toward 1 if it looks the right way round, and toward −1 if it looks mirrored."""
    pose_prior: float = 0.0
    """What is added to the score for ranking, as the training images have the anatomy about there."""
    intensity_correlation: float = 0.0
    """With the training images' mean, once the occlusion detector has looked."""
    turned: bool = False
    """Whether its rotation is beyond those of the training images."""
    mirrored: bool = False
    inverted: bool = False

    @property
    def reoriented(self) -> bool:
        return self.turned or self.mirrored or self.inverted

    def oriented(self, image: Image) -> Image:
        """The image that the placement is in."""
        return oriented(image, self.mirrored, self.inverted)

    @property
    def rank_score(self) -> float:
        return self.score + self.pose_prior


class Detector(Protocol):
    """A `@stored` dataclass."""

    def detect(self, image: Image, memo: Memo, any_way: bool = False) -> list[Detection]:
        """Hypotheses, the best first. `memo` keeps work on the pixels for the views that follow.

        They are of the image as in training or, with `any_way`, of its other rotations, mirror images and polarity.
        """


def oriented(image: Image, mirrored: bool, inverted: bool) -> Image:
    if inverted:
        image = replace(image, pixels=-image.pixels if image.pixels.dtype.kind == "f" else ~image.pixels)
    return image.mirror() if mirrored else image
