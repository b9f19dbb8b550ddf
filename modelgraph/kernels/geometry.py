"""Sums over many points or faces, for each of many shapes. `shapes` is (m, n, d), with d of 2 or 3."""

import math

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel


@kernel
def moments(shapes: Array, indices: Array, centroids: Array, second: Array, third: Array) -> None:
    """With q a point's offset from the centroid: the means of q·qᵀ and of q·|q|², in three dimensions.

    They are left out if `second` is empty.
    """
    solid, share = shapes.shape[2] == 3, 1 / len(indices)
    for s in range(len(shapes)):
        points = shapes[s]
        cx = cy = cz = 0.0
        for i in indices:
            cx += points[i, 0]
            cy += points[i, 1]
            cz += points[i, 2] if solid else 0.0
        cx, cy, cz = cx * share, cy * share, cz * share
        centroids[s, 0], centroids[s, 1], centroids[s, 2] = cx, cy, cz
        if not len(second):
            continue
        xx = xy = xz = yy = yz = zz = tx = ty = tz = 0.0
        for i in indices:
            x, y, z = points[i, 0] - cx, points[i, 1] - cy, points[i, 2] - cz if solid else 0.0
            square = x * x + y * y + z * z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
            tx, ty, tz = tx + x * square, ty + y * square, tz + z * square
        second[s, 0, 0], second[s, 1, 1], second[s, 2, 2] = xx * share, yy * share, zz * share
        second[s, 0, 1] = second[s, 1, 0] = xy * share
        second[s, 0, 2] = second[s, 2, 0] = xz * share
        second[s, 1, 2] = second[s, 2, 1] = yz * share
        third[s, 0], third[s, 1], third[s, 2] = tx * share, ty * share, tz * share


@kernel
def over_faces(shapes: Array, faces: Array, enclosed: bool, out: Array) -> None:
    """With n = (b − a) × (c − a) for each triangle: the area Σ|n| / 2, or the volume enclosed, |Σ a·n| / 6."""
    for s in range(len(shapes)):
        p, total = shapes[s], 0.0
        for f in range(len(faces)):
            a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
            ux, uy, uz = p[b, 0] - p[a, 0], p[b, 1] - p[a, 1], p[b, 2] - p[a, 2]
            vx, vy, vz = p[c, 0] - p[a, 0], p[c, 1] - p[a, 1], p[c, 2] - p[a, 2]
            x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            total += (p[a, 0] * x + p[a, 1] * y + p[a, 2] * z) / 3 if enclosed else math.sqrt(x * x + y * y + z * z)
        out[s] = abs(total) / 2
