"""Similarity poses, and shapes placed by them.

A pose is stored as 7 numbers: translation, rotation vector and log scale. 2D is the plane z = 0, so one
code path serves both. Inside the kernels a pose is (translation, unit quaternion, scale).
"""

import math

from modelgraph.arrays import Array
from modelgraph.kernels.jit import kernel

POSE = 7
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
Pose = tuple[Vector, Quaternion, float]


@kernel
def load(v: Array) -> Pose:
    angle = math.sqrt(v[3] * v[3] + v[4] * v[4] + v[5] * v[5])
    factor = math.sin(angle / 2) / angle if angle > 1e-12 else 0.5
    return (v[0], v[1], v[2]), (math.cos(angle / 2), factor * v[3], factor * v[4], factor * v[5]), math.exp(v[6])


@kernel
def store(pose: Pose, v: Array) -> None:
    (v[0], v[1], v[2]), (w, x, y, z), scale = pose
    sine = math.sqrt(x * x + y * y + z * z)
    factor = math.copysign(2 * math.atan2(sine, abs(w)) / sine if sine > 1e-12 else 2.0, w)
    v[3], v[4], v[5], v[6] = factor * x, factor * y, factor * z, math.log(scale)


@kernel
def apply(pose: Pose, px: float, py: float, pz: float) -> Vector:
    t, (w, x, y, z), scale = pose
    ax, ay, az = 2 * (y * pz - z * py), 2 * (z * px - x * pz), 2 * (x * py - y * px)
    return (
        t[0] + scale * (px + w * ax + y * az - z * ay),
        t[1] + scale * (py + w * ay + z * ax - x * az),
        t[2] + scale * (pz + w * az + x * ay - y * ax),
    )


@kernel
def compose(first: Pose, second: Pose) -> Pose:
    """first ∘ second"""
    (w, x, y, z), (t, (a, b, c, d), scale) = first[1], second
    turn = (
        w * a - x * b - y * c - z * d,
        w * b + x * a + y * d - z * c,
        w * c - x * d + y * a + z * b,
        w * d + x * c - y * b + z * a,
    )
    return apply(first, t[0], t[1], t[2]), turn, first[2] * scale


@kernel
def invert(pose: Pose) -> Pose:
    t, (w, x, y, z), scale = pose
    turn = (w, -x, -y, -z)
    return apply(((0.0, 0.0, 0.0), turn, 1 / scale), -t[0], -t[1], -t[2]), turn, 1 / scale


@kernel
def combine(firsts: Array, seconds: Array, back: bool) -> None:
    """Replace each of `seconds` with first ∘ second, or with first⁻¹ ∘ second if `back`."""
    for i in range(len(firsts)):
        first = load(firsts[i])
        store(compose(invert(first) if back else first, load(seconds[i])), seconds[i])


@kernel
def move(pose: Pose, points: Array, out: Array) -> None:
    solid = points.shape[1] == 3
    for i in range(len(points)):
        out[i, 0], out[i, 1], z = apply(pose, points[i, 0], points[i, 1], points[i, 2] if solid else 0.0)
        if solid:
            out[i, 2] = z


@kernel
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_scaled(out: Array, factor: float, row: Array) -> None:
    for i in range(len(row)):
        out[i] += factor * row[i]


@kernel
def place(poses: Array, shapes: Array, back: bool) -> None:
    """Move each shape by its pose, or `back` by its inverse."""
    for s in range(len(shapes)):
        pose = load(poses[s])
        move(invert(pose) if back else pose, shapes[s], shapes[s])


@kernel
def project(
    mean: Array,
    basis: Array,
    jacobian_pinv: Array,
    points: Array,
    parameters: Array,
    local: Array,
    flat: Array,
    step: Array,
) -> None:
    """Move each row of `parameters` to those of `points[s]`. `flat` is the scratch shape `local` as one row.

    `jacobian_pinv` gives the small pose that best explains a displacement of the mean, which is zero at the end.
    """
    for s in range(len(points)):
        pose = load(parameters[s])
        for _ in range(60):
            move(invert(pose), points[s], local)
            add_scaled(flat, -1.0, mean)
            for j in range(POSE):
                step[j] = dot(jacobian_pinv[j], flat)
            if dot(step, step) < 1e-16:
                break
            step[6] = math.log(max(1 + step[6], 0.5))
            pose = compose(pose, load(step))
        store(pose, parameters[s])
        for k in range(len(basis)):
            parameters[s, POSE + k] = dot(basis[k], flat)
