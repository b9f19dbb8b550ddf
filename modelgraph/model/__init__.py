"""A trained `Model`, and the `Result` of fitting it."""

from modelgraph.model.model import Model, load_model
from modelgraph.model.result import Measure, Points, Result

__all__ = ["Measure", "Model", "Points", "Result", "load_model"]
