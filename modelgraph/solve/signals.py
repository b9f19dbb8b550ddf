"""Numbers that tell a sound fit from a doubtful one. Calibration learns their usual values from held-out cases."""

import numpy as np

from modelgraph.kernels.pose import POSE
from modelgraph.solve.fitter import Fit
from modelgraph.solve.parts import Parts

REASONS = {
    "search": "the anatomy was not found",
    "handedness": "the image looks mirrored",
    "brightness": "its brightness is laid out unlike the training images: it may be inverted or show other anatomy",
    "match": "the image does not look like the training images at the landmarks",
    "shape": "the shapes are implausible",
    "layout": "the layout of the structures is implausible",
}


def signals(parts: Parts, fit: Fit) -> dict[str, dict[str, float]]:
    """For each source that has an image, those of `REASONS` that its models give. Higher is worse."""
    found = {}
    for source, sighting in fit.sightings.items():
        nodes = parts.nodes_of(source)
        own = {"search": -sighting.found.score, "handedness": -sighting.found.handedness}
        own["brightness"] = np.log(1.05 - sighting.likeness)
        seen = [(fit.evidence[name], len(node.shape.mean)) for name, node in nodes.items() if name in fit.evidence]
        if matches := [(e.match, n if e.support is None else e.support.sum()) for e, n in seen if e.match is not None]:
            own["match"] = -sum(match * weight for match, weight in matches) / (sum(w for _, w in matches) + 1e-9)
        squares = [fit.state[parts.spans[name]][POSE:] ** 2 / node.shape.variances for name, node in nodes.items()]
        own["shape"] = np.log(np.concatenate(squares).sum() + 1)
        poses = [(fit.state[parts.spans[name]][:POSE] - node.rest[:POSE], node) for name, node in nodes.items()]
        own["layout"] = np.log(
            np.mean([((away / node.deviations[:POSE])[node.shape.free[:POSE]] ** 2).mean() for away, node in poses])
            + 0.1
        )
        found[source] = {name: float(value) for name, value in own.items()}
    return found
