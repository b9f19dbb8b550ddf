"""Feature extractors: what is read from an image round a point."""

from modelgraph.appearance.features.gradients import GradientHistograms
from modelgraph.appearance.features.protocol import FeatureExtractor
from modelgraph.appearance.features.voxels import VoxelHistograms

EXTRACTORS: dict[int, FeatureExtractor] = {2: GradientHistograms(), 3: VoxelHistograms()}
"""What new models use, by the images' dimension."""
