"""`Graph` to `Plan`: who is optimised with whom, what drives what, and with which weights."""

from modelgraph.compiler.plan import Plan, PlannedStage, Problem, Term
from modelgraph.compiler.stages import compile_graph

__all__ = ["Plan", "PlannedStage", "Problem", "Term", "compile_graph"]
