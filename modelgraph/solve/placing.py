"""Where a fit starts: each frame's placement in the world, and the first state."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from modelgraph.appearance.view import View
from modelgraph.arrays import Array
from modelgraph.detection.mean_start import Found
from modelgraph.io.image import Image
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, compose, inverse, place, procrustes, radius, relative, translation, unplace
from modelgraph.solve.lowering import Landmark
from modelgraph.solve.objective import Case
from modelgraph.solve.parts import Parts, SourceModel


class Inputs(NamedTuple):
    """One case as the user gave it."""

    images: Mapping[str, Image]
    name: str | None = None
    pins: Mapping[Landmark, Array] = {}
    """In the world."""
    excluded: frozenset[str] = frozenset()
    files: Mapping[str, Any] = {}


class Sighting(NamedTuple):
    """What a source's image showed before any node looked at it."""

    found: Found
    likeness: float


def begin(
    parts: Parts, inputs: Inputs, robust: bool, found: Mapping[str, Found] | None = None
) -> tuple[Case, Array, dict[str, Sighting]]:
    """`found` takes the place of the search."""
    memos: dict[str, dict[Any, Any]] = {name: {} for name in inputs.images}
    found = found or {name: _find(parts.sources[name], name, inputs, memos[name]) for name in inputs.images}
    placements = {source.frame: np.zeros(POSE) for source in parts.sources.values()}
    claims = {name: compose(found[name].placement, inverse(parts.sources[name].offset)) for name in found}
    for name in sorted(found, key=lambda name: found[name].merit):  # the surest source places its frame
        placements[parts.sources[name].frame] = claims[name]
    state, views, sightings = parts.rest.copy(), {}, {}
    for name, claim in claims.items():
        source, image = parts.sources[name], inputs.images[name]
        placement = placements[source.frame]
        shift, own = _shift(source, placement, claim), source.offset
        if shift is not None:
            own = compose(shift, own)
        visibility, likeness = None, 0.0
        if source.atlas:
            centre = translation(own[:3])  # the atlas's grid must stay square to the frame's
            seen = View(image, compose(placement, centre), source.bounds, memo=memos[name])
            visibility, likeness = source.atlas.inspect(seen) if robust else (None, source.atlas.likeness(seen))
        offset = own[: source.dimension]
        visibility = visibility._replace(corner=visibility.corner + offset) if visibility else None
        views[name] = View(
            image, placement, source.bounds + offset, inputs.name, dict(inputs.files), memos[name], visibility
        )
        sightings[name] = Sighting(found[name], likeness)
        for node_name, node in parts.nodes_of(name).items():
            pose = state[parts.spans[node_name]][:POSE]
            if shift is not None:
                pose[:] = np.where(node.shape.free[:POSE], compose(shift, pose), pose)
            if node.shape.align == "rigid":
                pose[SCALE] = -placement[SCALE]
    pins = {key: unplace(placements[parts.sources[key[0]].frame], point) for key, point in inputs.pins.items()}
    return Case(views, placements, pins, inputs.excluded), state, sightings


def _shift(source: SourceModel, placement: Array, claim: Array) -> Array | None:
    """From where its frame was placed to where a source was found, unless that is too far to believe."""
    if claim is placement:
        return None
    shift = relative(placement, claim)
    return None if _far_apart(source, compose(shift, source.offset), source.offset) else shift


def _find(source: SourceModel, name: str, inputs: Inputs, memo: dict[Any, Any]) -> Found:
    """Pins that are far from what the search found show that it failed, and take its place."""
    assert source.start
    found = source.start.find(inputs.images[name], memo)
    if not (pins := {index: point for (own, index), point in inputs.pins.items() if own == name}):
        return found
    usual, points = source.mean[list(pins)], np.array(list(pins.values()))
    if radius(usual) > 0.5 * radius(source.mean) and len(pins) >= source.dimension:
        pinned = procrustes(usual, points)
    else:
        pinned = found.placement + translation((points - place(found.placement, usual)).mean(0))
    return found._replace(placement=pinned) if _far_apart(source, pinned, found.placement) else found


def _far_apart(source: SourceModel, first: Array, second: Array) -> bool:
    gap = np.linalg.norm(place(relative(first, second), source.mean) - source.mean, axis=1).mean()
    return bool(gap > max(0.5 * radius(source.mean), 3 * source.error))
