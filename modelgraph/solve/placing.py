"""Where a fit starts: each frame's placement in the world, and the first state."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from modelgraph.appearance.start import Found
from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.io.image import Image
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, compose, inverse, place, radius, relative, unplace
from modelgraph.solve.lowering import Landmark
from modelgraph.solve.objective import Case
from modelgraph.solve.parts import Parts


class Inputs(NamedTuple):
    """One case as the user gave it."""

    images: Mapping[str, Image]
    name: str | None = None
    pins: Mapping[Landmark, Array] = {}
    """In the world."""
    excluded: frozenset[str] = frozenset()
    files: Mapping[str, Any] = {}


def begin(parts: Parts, inputs: Inputs) -> tuple[Case, Array, dict[str, Found]]:
    memos: dict[str, dict[Any, Any]] = {name: {} for name in inputs.images}
    found = {
        name: start.find(image, memos[name])
        for name, image in inputs.images.items()
        if (start := parts.sources[name].start)
    }
    placements = {source.frame: np.zeros(POSE) for source in parts.sources.values()}
    claims = {name: compose(found[name].placement, inverse(parts.sources[name].offset)) for name in found}
    for name in sorted(found, key=lambda name: found[name].score):  # the surest source places its frame
        placements[parts.sources[name].frame] = claims[name]
    state, views = parts.rest.copy(), {}
    for name, claim in claims.items():
        source = parts.sources[name]
        placement = placements[source.frame]
        shift = relative(placement, claim)
        mean = place(source.offset, source.mean)
        if np.linalg.norm(place(shift, mean) - mean, axis=1).mean() > 0.5 * radius(mean):
            shift = np.zeros(POSE)
        bounds = source.bounds + place(compose(shift, source.offset), np.zeros(source.dimension))
        views[name] = View(inputs.images[name], placement, bounds, inputs.name, dict(inputs.files), memos[name])
        for node_name, node in parts.nodes_of(name).items():
            pose = state[parts.spans[node_name]][:POSE]
            pose[:] = np.where(node.shape.free[:POSE], compose(shift, pose), pose)
            if node.shape.align == "rigid":
                pose[SCALE] = -placement[SCALE]
    pins = {key: unplace(placements[parts.sources[key[0]].frame], point) for key, point in inputs.pins.items()}
    return Case(views, placements, pins, inputs.excluded), state, found
