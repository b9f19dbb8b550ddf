"""A graph and labelled cases to a `Model`."""

from modelgraph.training.training import train

__all__ = ["train"]
