"""Records and shapes for the tests of the report."""

from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull

from modelgraph.io.image import Image
from modelgraph.model import Points
from modelgraph.model.record import CaseRecord
from modelgraph.shape.anatomy import Anatomy

CENTRE, RADII = np.array([12.0, -7, 40]), np.array([14.0, 9, 11])


def points_at(landmarks):
    count, dimension = landmarks.shape
    covariance = np.tile(np.eye(dimension), (count, 1, 1))
    return Points(landmarks, np.full(count, "seen", "U9"), covariance, np.full(count, 2.45))


def record_of(model, folder, case="c25"):
    path = folder / "images" / f"{case}.png"
    return CaseRecord.of(case, model.fit(path), {"xray": str(path)})


def ball():
    """A volume of a bright ellipsoid, and its surface's points and faces."""
    affine = np.diag([0.8, 1.0, 1.5, 1])
    affine[:3, 3] = CENTRE - [20, 18, 27]
    world = np.moveaxis(np.indices((36, 40, 56))[::-1], 0, -1) @ affine[:3, :3] + affine[:3, 3]
    depth = 1 - np.linalg.norm((world - CENTRE) / RADII, axis=-1)
    directions = np.random.default_rng(0).normal(size=(600, 3))
    points = CENTRE + RADII * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return (
        Image((500 + 5000 * depth).clip(0, 1000).astype(np.int16), affine, "header"),
        points,
        ConvexHull(points).simplices,
    )


def ball_model(model):
    """Enough of a model to draw the ellipsoid: its one node has that surface."""
    _, points, faces = ball()
    node = replace(model.parts.nodes["base"], anatomy=Anatomy("xray", np.arange(len(points)), faces=faces))
    source = replace(model.parts.sources["xray"], mean=points)
    parts = replace(model.parts, sources={"xray": source}, nodes={"ball": node}, connections={})
    return replace(model, trained=replace(model.trained, parts=parts))
