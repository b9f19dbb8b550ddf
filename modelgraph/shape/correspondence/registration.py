"""Carrying a template's points onto another outline or surface."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from modelgraph.arrays import Array
from modelgraph.shape.correspondence.remeshing import neighbours
from modelgraph.shape.pose import place, procrustes, radius
from modelgraph.shape.surfaces import Surface, summed_at_points, unit

NORMAL_WEIGHT = 0.25  # radii of distance that count as much as a normal that is 60° off
FIRST_KERNEL_WIDTH = 0.8  # radii over which the first deformation is smooth
LAST_KERNEL_WIDTH = 0.4  # edges over which the last is
KEPT_DEFORMATION = 0.5  # share of a stiffness's deformation that later ones do not pull back
LEAST_SLIDE = 0.5  # of the points' spacing: a shorter slide is chance
ICP_ITERATIONS = 2  # of matching, at each stiffness
NEIGHBOUR_TOLERANCE = 0.3  # of a nearest neighbour's distance, which makes the search several times faster


class Target:
    """A surface as samples that are matched by place and by normal, so that a thin wall's sides stay apart."""

    def __init__(self, surface: Surface, count: int) -> None:
        self.surface = surface
        self.centre, self.radius = surface.moments
        self.dense, self.sparse = (self.placed(*surface.samples(n)) for n in (6 * count, count))
        self.gap = LEAST_SLIDE * (surface.sizes.sum() / count) ** (1 / (len(self.centre) - 1))
        self.tree = KDTree(self.dense)

    def placed(self, points: Array, normals: Array) -> Array:
        return np.hstack([points, NORMAL_WEIGHT * self.radius * normals])

    def pulls(self, moving: Surface) -> tuple[Array, Array]:
        """Where each point is drawn, by its nearest sample and the samples nearest to it, and how strongly."""
        own, points = self.placed(moving.points, moving.normals), moving.points
        forward = self._steps(points, self.dense[self.tree.query(own, eps=NEIGHBOUR_TOLERANCE)[1]])
        nearest = KDTree(own).query(self.sparse, eps=NEIGHBOUR_TOLERANCE)[1]
        backward = summed_at_points(self._steps(points[nearest], self.sparse), nearest[:, None], len(own))
        weights = 1 + np.bincount(nearest, minlength=len(own))[:, None]
        return points + (forward + backward) / weights, weights

    def _steps(self, points: Array, samples: Array) -> Array:
        """To the samples, less any slide along the surface that is only the chance of where a sample fell."""
        places, normals = np.hsplit(samples, 2)
        normals = normals / (NORMAL_WEIGHT * self.radius)
        across = normals * ((places - points) * normals).sum(1, keepdims=True)
        along = places - points - across
        return across + along * np.maximum(1 - self.gap / (np.linalg.norm(along, axis=1, keepdims=True) + 1e-30), 0)


def aligned(moving: Sequence[Surface], targets: Sequence[Target]) -> list[Surface]:
    """Under the one rigid motion that brings each near its own target."""
    for _ in range(2 * ICP_ITERATIONS):
        pulls, weights = map(np.vstack, zip(*map(Target.pulls, targets, moving), strict=True))
        points = np.vstack([one.points for one in moving])
        points, pulls = (np.repeat(rows, weights[:, 0], 0) for rows in (points, pulls))
        pose = procrustes(points, pulls, "rigid")
        moving = [Surface(place(pose, one.points), one.cells) for one in moving]
    return list(moving)


def centred(moving: Sequence[Surface], targets: Sequence[Target]) -> list[Surface]:
    """Moved and scaled together, to the targets' centre and size, and turned as far as their centres show a turn."""
    (ours, size), (theirs, goal_size) = _moments(moving), _moments([target.surface for target in targets])
    upright = 0.1 * np.vstack([np.eye(ours.shape[1]), -np.eye(ours.shape[1])])  # settles what the centres leave open
    start, goal = (np.vstack([c, c.mean(0) + s * upright]) for c, s in [(ours, size), (theirs, goal_size)])
    pose = procrustes(start, goal, "rigid")
    return [
        Surface((place(pose, one.points) - theirs.mean(0)) * goal_size / size + theirs.mean(0), one.cells)
        for one in moving
    ]


def _moments(surfaces: Sequence[Surface]) -> tuple[Array, float]:
    centres, radii = map(np.array, zip(*(one.moments for one in surfaces), strict=True))
    return centres, float(np.sqrt(centres.var(0).sum() + (radii**2).mean()))


class Template:
    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    @cached_property
    def _smoothers(self) -> list:
        """Each solves (I + λ·L) x = b, with the mesh's Laplacian L, for ever shorter reaches √λ."""
        around = neighbours(self.surface)
        laplacian = sparse.diags_array(around.sum(1)) - around
        ends = around.nonzero()
        edge = np.linalg.norm(self.surface.points[ends[0]] - self.surface.points[ends[1]], axis=1).mean()
        widest = max(FIRST_KERNEL_WIDTH * radius(self.surface.points) / edge, 1)
        reaches = np.geomspace(widest, LAST_KERNEL_WIDTH, round(np.log2(widest)) + 3)
        return [splu((sparse.eye_array(around.shape[0]) + reach**2 * laplacian).tocsc()) for reach in reaches]

    def fitted(self, start: Surface, target: Target) -> Surface:
        """From `start`, the template in a similar pose: affine, then ever less stiff, then onto the surface."""
        cells, moving = self.surface.cells, centred([start], [target])[0]
        rest = moving.points
        design = np.c_[(rest - rest.mean(0)) / radius(rest), np.ones(len(rest))]
        for _ in range(ICP_ITERATIONS + 1):
            pulls, weights = target.pulls(moving)
            gram = design.T @ (weights * design) + 0.01 * weights.sum() * np.eye(design.shape[1])
            moving = Surface(rest + design @ np.linalg.solve(gram, design.T @ (weights * (pulls - rest))), cells)
        rest = moving.points
        for smoother in self._smoothers:
            for _ in range(ICP_ITERATIONS):
                pulls = target.pulls(moving)[0]
                moving = Surface(rest + smoother.solve(pulls - rest), cells)
            rest = rest + KEPT_DEFORMATION * (moving.points - rest)
        return Surface(target.surface.nearest(moving.points).points, cells)


def balanced(fitted: Surface, target: Surface) -> Surface:
    """Flat cells between points on a convex surface all lie inside it. Move the points so that they straddle it.

    This is least squares on the distances from samples of the target, with each point moving along its normal.
    """
    count, (places, normals) = len(fitted.points), target.samples(8 * len(fitted.points))
    near = fitted.nearest(places, 3)
    agreeing = (unit(fitted.facing)[near.cells] * normals).sum(1) > 0
    cells, starts, places = fitted.cells[near.cells[agreeing]], near.points[agreeing], places[agreeing]
    edges = fitted.points[cells[:, 1:]] - fitted.points[cells[:, :1]]
    gram = edges @ edges.transpose(0, 2, 1) + 1e-9 * target.moments[1] ** 2 * np.eye(edges.shape[1])
    shares = np.linalg.solve(gram, edges @ (starts - fitted.points[cells[:, 0]])[..., None])[..., 0]
    shares, rows = np.c_[1 - shares.sum(1), shares], np.repeat(np.arange(len(cells)), cells.shape[1])
    facing = unit(fitted.facing)[near.cells[agreeing]]
    gains = shares * (fitted.normals[cells] * facing[:, None]).sum(-1)
    design = sparse.csc_array((gains.ravel(), (rows, cells.ravel())), (len(cells), count))
    normal = design.T @ design + 0.5 * sparse.eye_array(count)  # damped, for points that no sample reaches
    moves = splu(normal.tocsc()).solve(design.T @ ((places - starts) * facing).sum(1))
    return Surface(fitted.points + moves[:, None] * fitted.normals, fitted.cells)
