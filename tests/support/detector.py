"""A synthetic detector's output for the toys."""

import numpy as np

from tests.support import toys


def maps(points, grid=(64, 64), width=1.5):
    """A peak at each point of a 128 px image, drawn on another grid."""
    y, x = (np.indices(grid) + 0.5) * (toys.SIZE / np.reshape(grid, (2, 1, 1))) - 0.5
    return np.array([np.exp(-((x - px) ** 2 + (y - py) ** 2) / (2 * width**2)) for px, py in points], np.float32)
