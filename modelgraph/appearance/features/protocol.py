"""What a cascade and a detector need of a feature extractor."""

from typing import Protocol, TypeVar

from modelgraph.appearance.view import View
from modelgraph.arrays import Array

Level = TypeVar("Level")
"""An image prepared for one cell size."""


class FeatureExtractor(Protocol[Level]):
    """A `@stored` dataclass, so that a model reads images as it did in training."""

    grid: Array
    """The cells of a descriptor, in cell sizes."""
    channels: int
    """How many features each cell gives."""
    smallest_cell: int
    """In pixels."""
    scales_per_level: int
    """How many successive scales of a cascade may read one level."""

    def describe(self, view: View, cell: float, centres: Array, poses: Array, grid: Array) -> Array:
        """(starts, probes, features) round `centres` (starts, probes, d), turned and scaled by each start's pose."""

    def search_level(self, view: View, cell: float) -> Level:
        """For windows over the whole anatomy, wherever in the view it may be."""

    def sample(self, level: Level, centres: Array, poses: Array, cells: Array) -> Array:
        """As `describe`, from a given level and with `cells` in model space."""
