"""YAML to a validated `Graph`, with a file, line and column for every value."""

from modelgraph.spec.graph import Graph, Region, Stage
from modelgraph.spec.load import load_graph
from modelgraph.spec.nodes import Connecting, Generic, Optimizer, Supervising
from modelgraph.spec.sources import Source

__all__ = ["Connecting", "Generic", "Graph", "Optimizer", "Region", "Source", "Stage", "Supervising", "load_graph"]
