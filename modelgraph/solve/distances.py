"""The Gaussian evidence that point-to-plane distances give of a node's parameters."""

import numpy as np

from modelgraph.appearance.protocol import Evidence
from modelgraph.arrays import Array
from modelgraph.kernels.pose import POSE
from modelgraph.shape.pose import SCALE, matrix
from modelgraph.solve.fit import Fit
from modelgraph.solve.matching import Planes
from modelgraph.solve.parts import Parts

DAMPING = 1e-3  # per squared deviation, toward the present parameters, so that the Gaussian has a mean


def evidence_of(parts: Parts, fit: Fit, name: str, planes: Planes) -> Evidence:
    """Linearised about the node's present parameters."""
    node, parameters = parts.nodes[name], fit.state[parts.spans[name]]
    shape, source = node.shape, parts.sources[node.anatomy.source]
    normals = planes.normals @ matrix(parameters, shape.dimension)[:-1, :-1]
    jacobian = along_normals(planes._replace(normals=normals), len(shape.mean)) @ shape.jacobian_rows
    weighted = jacobian.T * planes.precisions
    precision, gradient = weighted @ jacobian + np.diag(DAMPING / node.deviations**2), weighted @ planes.gaps
    if shape.dimension == 3 and shape.free[SCALE]:  # size is no part of such a shape, but a part or one view needs it
        variance = source.sizes[1] ** 2 + node.deviations[SCALE] ** 2
        usual = source.sizes[0] + node.rest[SCALE] - fit.placements[source.frame][SCALE]
        precision[SCALE, SCALE] += 1 / variance
        gradient[SCALE] += (usual - parameters[SCALE]) / variance
    step = np.linalg.solve(precision, gradient)
    return Evidence(np.append(parameters[:POSE], parameters[POSE:] + step[POSE:]), precision, offset=step[:POSE])


def along_normals(planes: Planes, count: int) -> Array:
    """The sparse matrix from the moves of `count` landmarks, flattened, to each place's along its normal."""
    from scipy import sparse

    rows, dimension = planes.normals.shape
    columns = planes.vertices[..., None] * dimension + np.arange(dimension)
    entries = planes.shares[..., None] * planes.normals[:, None]
    starts = np.arange(rows + 1) * 3 * dimension
    return sparse.csr_array((entries.ravel(), columns.ravel(), starts), (rows, count * dimension))
