"""Moving a shape to the boundary, as an active shape model with a learned profile does (van Ginneken et al., 2002)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelgraph.appearance.boundary.network import Network
from modelgraph.appearance.boundary.profiles import WINDOW, ProfileReader, Tones, channels_of, from_lanes, in_lanes
from modelgraph.appearance.view import View
from modelgraph.arrays import Array, aligned
from modelgraph.io.archive import stored
from modelgraph.kernels import profiles
from modelgraph.kernels.lanes import LANES
from modelgraph.kernels.lapack import solved
from modelgraph.kernels.pose import POSE
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import radius
from modelgraph.shape.surfaces import Surface

ITERATIONS = 4
REACH = 6  # steps to each side of a point, within which the boundary is sought
EDGE_WEIGHT = 3.0  # of a place's looking like the boundary, against the others' looking to be on their side of it
DISTANCE_COST = 0.05  # per squared step
PRIOR_WEIGHT = 5.0  # of the shape prior, as neighbouring points do not err independently
DAMPING = 0.02  # of a move in any direction, against one along the normal


@stored("boundary_search")
@dataclass(frozen=True, eq=False)
class BoundarySearch:
    shape: ShapeModel
    cells: Array
    """Segments or triangles, facing outward."""
    reader: ProfileReader
    network: Network
    """From a window's channels, and then its point's `context`."""
    share: float
    """Of its move that is taken: what did best on held-out cases."""
    error: float
    """Their mean distance from the boundary then."""

    @cached_property
    def precision(self) -> Array:
        """What it adds to the evidence on the parameters. It says nothing of where along the boundary a point is."""
        normals = Surface(self.shape.mean, self.cells).normals
        across = (self.shape.jacobian.reshape(-1, *normals.shape) * normals).sum(-1)
        return self.share * PRIOR_WEIGHT * across @ across.T / self.error**2

    @cached_property
    def _biases(self) -> Array:
        given = context(self.shape.mean, self.cells)
        return in_lanes(given @ self.network.hidden[-given.shape[1] :])

    @cached_property
    def _tangents(self) -> Array:
        """(n, d, size), each of unit length, so that float32 is enough."""
        tangents = self.shape.jacobian[self.shape.free] / self.shape.spreads[self.shape.free, None]
        return np.ascontiguousarray(tangents.T, np.float32).reshape(*self.shape.mean.shape, -1)

    def moves(self, view: View, parameters: Array, weights: Array | float = 1.0) -> Array:
        """To the boundary, as `moves` of the shape model. `weights` say how far each point's image is to be trusted."""
        shape, free, tangents = self.shape, self.shape.free, self._tangents
        prior = np.append(np.zeros(POSE), PRIOR_WEIGHT * self.reader.step**2 / shape.variances)[free]
        start, moved = shape.mean + (parameters[POSE:] @ shape.basis).reshape(shape.mean.shape), np.zeros(len(prior))
        tones = self.reader.tones(view, parameters, Surface(start, self.cells))
        for _ in range(ITERATIONS):
            surface = Surface(start + tangents @ moved.astype(np.float32), self.cells)
            offsets, variances = self.offsets(view, parameters, surface, tones)
            precisions = 1 / (1 + variances)
            scales = (weights * np.sqrt(precisions / precisions.mean())).astype(np.float32)
            design = ((scales[:, None] * surface.normals).astype(np.float32)[:, None] @ tangents)[:, 0]
            pull = (scales * offsets * self.reader.step) @ design - prior * (parameters[free] + moved)
            moved += solved(design.T @ design + np.diag(prior + DAMPING).astype(np.float32), pull[:, None])[:, 0]
        moves = np.zeros(shape.size)
        moves[free] = self.share * moved / shape.spreads[free]
        return moves

    def offsets(self, view: View, pose: Array, surface: Surface, tones: Tones) -> tuple[Array, Array]:
        """The mean and variance, in steps, of how far out along each point's normal the boundary is."""
        lines, network = self.reader.lines(view, pose, surface.points, surface.normals, REACH), self.network
        out, hidden = (
            aligned(len(lines), 2 * REACH + 1, 2, LANES),
            network.hidden[: (2 * WINDOW + 1) * profiles.CHANNELS],
        )
        profiles.respond(channels_of(lines, tones), self._biases, hidden, network.output, out)
        outside, edge = np.tanh(from_lanes(out, len(surface.points)) + network.bias).T
        places = np.arange(-REACH, REACH + 1, dtype=np.float32)
        costs = outside.cumsum(0) - outside / 2 - EDGE_WEIGHT * edge + DISTANCE_COST * places[:, None] ** 2
        chances = np.exp(costs.min(0) - costs)
        means, squares = np.array([places, places**2]) @ chances / chances.sum(0)
        return means, squares - means**2


def context(mean: Array, cells: Array) -> Array:
    """What tells the network where on the structure each point is, and 1."""
    return np.c_[1.5 * mean / radius(mean), 1.5 * Surface(mean, cells).normals, np.ones(len(mean))].astype(np.float32)
