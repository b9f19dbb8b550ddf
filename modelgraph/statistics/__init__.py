"""Testing shape against covariates."""

from modelgraph.statistics.analysis import Analysis, Effect
from modelgraph.statistics.node import ShapeStatistics, stats

__all__ = ["Analysis", "Effect", "ShapeStatistics", "stats"]
