"""Numbers that tell a sound fit from a doubtful one. Calibration learns their usual values from held-out cases."""

import math

from modelgraph.solve.fit import Fit
from modelgraph.solve.parts import Parts

REASONS = {
    "search": "the anatomy was not found",
    "handedness": "the image looks mirrored",
    "brightness": "its brightness is unlike the training images': it may be inverted or show other anatomy",
    "match": "the image does not look like the training images at the landmarks",
    "worst match": "one structure does not look as in the training images",
    "layout": "the layout of the structures is implausible",
}
SIDED = -0.5  # the handedness below which an image still looks more the right way round than undecided


def reason(name: str, value: float) -> str:
    if name == "handedness" and value < SIDED:
        return "left and right are less clear than usual: the image may be mirrored, or partly hidden"
    return REASONS[name]


def quality_scores(parts: Parts, fit: Fit) -> dict[str, dict[str, float]]:
    """For each source that has an image, those of `REASONS` that its models give. Higher is worse."""
    found = {}
    for source, start in fit.detections.items():
        nodes = parts.nodes_of(source)
        own = {
            "search": -start.score,
            "handedness": -start.handedness,
            "brightness": math.log(1.05 - start.intensity_correlation),
        }
        matches = [
            (-seen.match, len(node.shape.mean) if seen.support is None else seen.support.sum() + 1e-9)
            for name, node in nodes.items()
            if (seen := fit.evidence.get(name)) and seen.match is not None
        ]
        if matches:
            own["match"] = float(sum(match * count for match, count in matches) / sum(count for _, count in matches))
        if len(matches) > 1:
            own["worst match"] = max(matches)[0]
        if chi2s := [
            chi2
            for name, chi2 in fit.reduced_chi2.items()
            if any(leaf.name in nodes for group in parts.connections[name].groups for leaf in group)
        ]:
            own["layout"] = math.log(max(chi2s) + 1e-3)
        found[source] = own
    return found
