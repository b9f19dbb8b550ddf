"""Where a fit starts: each frame's placement in the world, and the first state."""

from collections.abc import Mapping

import numpy as np

from modelgraph.appearance.view import Memo, View
from modelgraph.arrays import Array
from modelgraph.detection.protocol import Detection
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, compose, inverse, place, procrustes, radius, relative, translation, unplace
from modelgraph.solve.fit import Case, Fit
from modelgraph.solve.parts import Parts, SourceModel


def start_fit(parts: Parts, case: Case, robust: bool, given: Mapping[str, Detection] | None = None) -> Fit:
    """`given` takes the place of the detectors."""
    images = case.images
    memos: dict[str, Memo] = {name: {} for name in images}
    detections = dict(given or {name: _detect(parts.sources[name], name, case, memos[name]) for name in images})
    placements = {source.frame: np.zeros(POSE) for source in parts.sources.values()}
    claims = {name: compose(one.placement, inverse(parts.sources[name].offset)) for name, one in detections.items()}
    for name in sorted(detections, key=lambda name: detections[name].rank_score):  # the surest source places its frame
        placements[parts.sources[name].frame] = claims[name]
    state, views = parts.rest.copy(), {}
    for name, claim in claims.items():
        source = parts.sources[name]
        placement = placements[source.frame]
        shift = _shift(source, placement, claim)
        centre = (source.offset if shift is None else compose(shift, source.offset))[: source.dimension]
        view = View(images[name], placement, source.bounds + centre, case.name, dict(case.files), memos[name])
        assert source.occlusion_detector
        views[name], correlation = source.occlusion_detector.inspected(view, centre, robust)
        detections[name] = detections[name]._replace(intensity_correlation=correlation)
        for node_name, node in parts.nodes_of(name).items():
            pose = state[parts.spans[node_name]][:POSE]
            if shift is not None:
                pose[:] = np.where(node.shape.free[:POSE], compose(shift, pose), pose)
            if node.shape.align == "rigid":
                pose[SCALE] = -placement[SCALE]
    pins = {key: unplace(placements[parts.sources[key[0]].frame], point) for key, point in case.pins.items()}
    return Fit(case, detections, views, placements, pins, state, [state], any(v.occlusion for v in views.values()))


def _shift(source: SourceModel, placement: Array, claim: Array) -> Array | None:
    """From where its frame was placed to where a source was found, unless that is too far to believe."""
    if claim is placement:
        return None
    shift = relative(placement, claim)
    return None if _far_apart(source, compose(shift, source.offset), source.offset) else shift


def _detect(source: SourceModel, name: str, case: Case, memo: Memo) -> Detection:
    """Pins that are far from what the search found show that it failed, and take its place."""
    assert source.start
    found = source.start.detect(case.images[name], memo)[0]
    if not (pins := {index: point for (own, index), point in case.pins.items() if own == name}):
        return found
    mean, points = source.mean[list(pins)], np.array(list(pins.values()))
    if radius(mean) > 0.5 * radius(source.mean) and len(pins) >= source.dimension:
        pinned = procrustes(mean, points)
    else:
        pinned = found.placement + translation((points - place(found.placement, mean)).mean(0))
    return found._replace(placement=pinned) if _far_apart(source, pinned, found.placement) else found


def _far_apart(source: SourceModel, first: Array, second: Array) -> bool:
    gap = np.linalg.norm(place(relative(first, second), source.mean) - source.mean, axis=1).mean()
    return bool(gap > max(0.5 * radius(source.mean), 3 * source.error))
