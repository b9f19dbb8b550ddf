"""Where two members touch, the gap between their landmarks varies little, which weak links alone would forget."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from modelgraph.arrays import Array, spaced_indices
from modelgraph.connections.protocol import Member, by_frame
from modelgraph.shape.model import ShapeModel
from modelgraph.shape.pose import place, radius

CONTACT_DISTANCE = 0.25  # of the radius of all the members of a frame
MOST_LANDMARKS, MOST_CONTACTS = 600, 64  # landmarks of a frame, and the contacts among them
GAP_VARIANCE_FACTOR = 2  # times the variance that the cases show in a gap
LEAST_VARIANCE_SHARE = 0.01  # share of a gap's variance that one contact leaves, as a shared landmark's gap has none


def tightened(covariance: Array, deviations: Array, members: Sequence[Member], shapes: Sequence[ShapeModel]) -> Array:
    """Gap by gap, the covariance of the members' free parameters is narrowed to what the cases' `deviations` show."""
    ends = np.cumsum([0, *(shape.free.sum() for shape in shapes)])
    covariance = covariance.copy()
    for contact in (one for group in by_frame(members) for one in _contacts(group, members, shapes)):
        rows = np.concatenate([np.arange(ends[i], ends[i + 1]) for i, _ in contact])
        first, second = (_moves(shapes[i], landmark) for i, landmark in contact)
        gap = np.vstack([first, -second])
        seen, shared = deviations[:, rows] @ gap, covariance[:, rows] @ gap
        ratios, axes = eigh(GAP_VARIANCE_FACTOR * seen.T @ seen / len(seen), gap.T @ shared[rows])
        excess = shared @ axes * np.sqrt(1 - ratios.clip(LEAST_VARIANCE_SHARE, 1))
        covariance -= excess @ excess.T.copy()
    return covariance


def _moves(shape: ShapeModel, landmark: int) -> Array:
    return shape.jacobian.reshape(shape.size, *shape.mean.shape)[shape.free, landmark]


def _contacts(group: list[int], members: Sequence[Member], shapes: Sequence[ShapeModel]) -> list[list[list[int]]]:
    """Pairs of (member, landmark), the closest first: each landmark with the nearest of another member."""
    names = np.array([(i, landmark) for i in group for landmark in range(len(shapes[i].mean))])
    points = np.vstack([place(members[i].rest, shapes[i].mean) for i in group])
    names, points = (rows[spaced_indices(len(rows), MOST_LANDMARKS)] for rows in (names, points))
    gaps = np.linalg.norm(points[:, None] - points, axis=-1)
    gaps[names[:, :1] == names[:, 0]] = np.inf
    near = np.flatnonzero(gaps.min(1) < CONTACT_DISTANCE * radius(points))
    pairs = np.unique(np.sort(np.c_[near, gaps.argmin(1)[near]]), axis=0)
    return names[pairs[np.argsort(gaps[pairs[:, 0], pairs[:, 1]], kind="stable")[:MOST_CONTACTS]]].tolist()
