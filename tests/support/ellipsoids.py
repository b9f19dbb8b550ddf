"""Synthetic closed surfaces in point correspondence."""

import numpy as np
from scipy.spatial import ConvexHull


def ellipsoid(radii, count=60):
    """Points on a Fibonacci spiral, and triangles that face outward."""
    z, turns = np.linspace(-1, 1, count + 2)[1:-1], np.arange(count) * np.pi * (3 - np.sqrt(5))
    sphere = np.c_[np.sqrt(1 - z**2) * np.cos(turns), np.sqrt(1 - z**2) * np.sin(turns), z]
    faces = ConvexHull(sphere).simplices.astype(np.int64)
    return sphere * radii, np.where(np.linalg.det(sphere[faces])[:, None] > 0, faces, faces[:, ::-1])
