"""Simulated surfaces, outlines and pins of a training shape, on which fits to such data are calibrated."""

from collections.abc import Mapping

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.point_sets import PointSet, sampled
from modelgraph.io.views import Outline
from modelgraph.shape.anatomy import Anatomy
from modelgraph.shape.pose import radius
from modelgraph.shape.silhouettes import silhouette
from modelgraph.shape.statistics import farthest_points
from modelgraph.solve.fit import Case
from modelgraph.spec import Graph

CLOUD_POINTS = (60, 2000)
CUT_SHARES = (0.1, 0.3)  # of the length
PINS = (4, 12)
VIEW_SPREAD = np.radians(15)  # of a camera about its place
CAMERA_DISTANCE = 8  # radii


def simulated(
    graph: Graph, source: str, anatomies: Mapping[str, Anatomy], points: Array, kind: str, random: np.random.Generator
) -> Case:
    """What a fit of this kind would be given of a source's `points`."""
    nothing = PointSet(points[:0], np.eye(points.shape[1] + 1))
    if kind == "pins":
        used = np.unique(np.concatenate([anatomy.indices for anatomy in anatomies.values()]))
        used = random.permutation(used)[: 3 * PINS[1]]
        chosen = used[farthest_points(points[used], np.inf, min(int(random.integers(*PINS)), len(used) - 1), len(used))]
        return Case({source: nothing}, pins={(source, int(index)): points[index] for index in chosen})
    axes = np.linalg.svd(points - points.mean(0), full_matrices=False)[2]
    if kind in ("surface", "part"):
        faces = np.vstack([one.indices[one.surface] for one in anatomies.values() if one.surface is not None])
        cloud = sampled(points, faces, source)
        heights = cloud @ axes[0] * random.choice([-1, 1])
        cloud = cloud[heights >= heights.min() + np.ptp(heights) * random.uniform(*CUT_SHARES) * (kind == "part")]
        return Case({source: PointSet(cloud[: int(np.exp(random.uniform(*np.log(CLOUD_POINTS))))])})
    cameras, outlines, first = {}, {}, random.integers(2)
    own = {name: node for name, node in graph.outlines.items() if node.outline_of in anatomies}
    views = list(dict.fromkeys(map(graph.source_of, own.values())))[: 1 if kind == "view" else None]
    for index, view in enumerate(views):
        angle = np.pi * (index / len(views) + first / 2) + random.uniform(-VIEW_SPREAD, VIEW_SPREAD)
        ahead = np.cos(angle) * axes[1] + np.sin(angle) * axes[2]
        turn = np.array([np.cross(axes[0], ahead), axes[0], ahead])
        cameras[view] = np.c_[turn, [0, 0, CAMERA_DISTANCE * radius(points)] - turn @ points.mean(0)]
    for name, node in own.items():
        if (view := graph.source_of(node)) in cameras:
            anatomy = anatomies[node.outline_of or ""]
            seen = silhouette(points[anatomy.indices], anatomy, cameras[view])
            outlines[name] = Outline(seen.points, seen.normals, len(seen.points))
    return Case({}, cameras=cameras, outlines=outlines)
