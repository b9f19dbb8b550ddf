"""From a finished fit to a `Result` in the user's coordinates."""

from typing import Any

import numpy as np

from modelgraph.arrays import Array
from modelgraph.compiler import Plan
from modelgraph.model.result import Points, Result, StageResult
from modelgraph.shape.pose import place
from modelgraph.solve.fitter import Fit
from modelgraph.solve.parts import Parts
from modelgraph.solve.placing import Inputs


def read_fit(plan: Plan, parts: Parts, knowledge: Any, inputs: Inputs, fit: Fit) -> Result:
    def landmarks(state: Array, name: str) -> Array:
        world = place(fit.case.placements[parts.sources[name].frame], parts.points(state, name))
        return inputs.images[name].to_user(world) if name in inputs.images else world

    names = ["start", *(stage.name for stage in plan.stages)]
    stages = [
        StageResult(name, {source: landmarks(state, source) for source in parts.sources})
        for name, state in zip(names, fit.history, strict=True)
    ]
    sources = {}
    for name, points in stages[-1].landmarks.items():
        count, dimension = points.shape
        evidence = np.full(count, "seen" if name in inputs.images else "predicted", "U9")
        sources[name] = Points(points, evidence, np.tile(np.eye(dimension), (count, 1, 1)), np.full(count, 2.45))
    nodes = {name: sources[node.anatomy.source][node.anatomy.indices] for name, node in parts.nodes.items()}
    return Result(sources, nodes, inputs.images, stages)
