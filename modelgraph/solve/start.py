"""Where a fit starts: each frame's placement in the world, and the first state."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from modelgraph.appearance.view import Memo, View, pixel_work
from modelgraph.arrays import Array
from modelgraph.detection.protocol import Detection
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import (
    MIRROR,
    SCALE,
    compose,
    inverse,
    place,
    procrustes,
    radius,
    relative,
    translation,
    unplace,
)
from modelgraph.solve.fit import Case, Fit
from modelgraph.solve.parts import Parts, SourceModel


def start_fit(
    parts: Parts, given: Case, found: Mapping[str, Detection], robust: bool, memos: Mapping[str, Memo] | None = None
) -> Fit:
    """`memos` hold the detectors' work on the images as they were given."""
    case, detections = _oriented(given, found), dict(found)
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
        image = case.images[name]
        memo = pixel_work(memos[name]) if memos and image.pixels is given.images[name].pixels else {}
        view = View(image, placement, source.bounds + centre, case.name, dict(case.files), memo)
        assert source.occlusion_detector
        views[name], correlation = source.occlusion_detector.inspected(view, centre, robust)
        detections[name] = detections[name]._replace(intensity_correlation=correlation)
        for node_name, node in parts.nodes_of(name).items():
            pose = state[parts.spans[node_name]][:POSE]
            if shift is not None:
                pose[:] = np.where(node.shape.free[:POSE], compose(shift, pose), pose)
            if node.shape.align == "rigid":
                pose[SCALE] = -placement[SCALE]
    pins = {key: unplace(views[key[0]].placement, point) for key, point in case.pins.items() if key[0] in views}
    for name in {source for source, _ in pins}:
        views[name] = replace(views[name], pins=np.array([point for key, point in pins.items() if key[0] == name]))
    return Fit(case, detections, views, placements, pins, state, [state], any(v.occlusion for v in views.values()))


def _shift(source: SourceModel, placement: Array, claim: Array) -> Array | None:
    """From where its frame was placed to where a source was found, unless that is too far to believe."""
    if claim is placement:
        return None
    shift = relative(placement, claim)
    return None if _far_apart(source, compose(shift, source.offset), source.offset) else shift


def _oriented(case: Case, detections: Mapping[str, Detection]) -> Case:
    images = {name: detections[name].oriented(image) for name, image in case.images.items()}
    return case.seen_as(images)


def detect(parts: Parts, case: Case, name: str, memo: Memo, any_way: bool = False) -> list[Detection]:
    source = parts.sources[name]
    assert source.start
    ranked = source.start.detect(case.images[name], memo, any_way)
    return [_pinned(source, name, case, one) for one in ranked] if case.pins else ranked


def _pinned(source: SourceModel, name: str, case: Case, found: Detection) -> Detection:
    """Pins that are far from a hypothesis show that its pose is wrong, and take its place."""
    if not (pins := {index: point for (own, index), point in case.pins.items() if own == name}):
        return found
    mean, points = (
        source.mean[list(pins)],
        np.array(list(pins.values())) * np.where(found.mirrored, MIRROR, 1)[: source.dimension],
    )
    if radius(mean) > 0.5 * radius(source.mean) and len(pins) >= source.dimension:
        pinned = procrustes(mean, points)
    else:
        pinned = found.placement + translation((points - place(found.placement, mean)).mean(0))
    return found._replace(placement=pinned) if _far_apart(source, pinned, found.placement) else found


def _far_apart(source: SourceModel, first: Array, second: Array) -> bool:
    gap = np.linalg.norm(place(relative(first, second), source.mean) - source.mean, axis=1).mean()
    return bool(gap > max(0.5 * radius(source.mean), 3 * source.error))
