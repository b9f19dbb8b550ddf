"""Graphs side by side on the same folds."""

from modelgraph.evaluation.comparison import evaluate
from modelgraph.evaluation.outcome import Evaluation, differences

__all__ = ["Evaluation", "differences", "evaluate"]
