"""Graphs side by side on the same folds."""

from modelgraph.evaluation.comparison import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
