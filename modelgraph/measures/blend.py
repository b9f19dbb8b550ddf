"""Shapes that are weighted sums of a few, whose points are made only if something asks for them.

A set's moments and a surface's volume are polynomials in the weights. With few weights and many points, the
polynomials are far cheaper.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelgraph.arrays import Array

MOST_TERMS = 40  # the tables grow with their cube


@dataclass(eq=False)
class Blend:
    """Stands for the (m, n, d) array `weights @ basis`."""

    weights: Array
    """(m, k)"""
    basis: Array
    """(k, n, d)"""
    polynomials: dict[Any, tuple[Array, ...]] = field(default_factory=dict)
    """Kept by set, for blends of one basis to share."""
    made: Array | None = None
    expanded: bool = False
    """Whether anything was computed point by point."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.weights), *self.basis.shape[1:]

    def __len__(self) -> int:
        return len(self.weights)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if self.made is None:
            self.made = (self.weights @ self.basis.reshape(len(self.basis), -1)).reshape(self.shape)
            self.expanded = True
        return self.made

    def __getitem__(self, key: Any) -> Array:
        return np.asarray(self)[key]

    def coordinates(self, indices: Array, axis: int) -> Array:
        """As `self[:, indices, axis]`, without making the other points and axes."""
        if (key := (len(self.basis), "axis", axis, indices.tobytes())) not in self.polynomials:
            self.polynomials[key] = (np.ascontiguousarray(self.basis[:, indices, axis]),)
        self.expanded = True
        return self.weights @ self.polynomials[key][0]

    def saves_on(self, items: Array) -> bool:
        """Whether a cubic costs less than a pass over these points or faces."""
        return len(self.basis) ** 2 < min(2 * len(items), MOST_TERMS**2)

    def volume(self, faces: Array) -> Array:
        """|Σ a·(b × c)| / 6 over the triangles."""
        terms = len(self.basis)
        if (key := (terms, "volume", faces.tobytes())) not in self.polynomials:
            a, b, c = (self.basis[:, corner] for corner in faces.T)
            cubic = [np.cross(one, b).reshape(terms, -1) @ c.reshape(terms, -1).T for one in a]
            self.polynomials[key] = (np.reshape(cubic, (terms, -1)) / 6,)
        squares = (self.weights @ self.polynomials[key][0]).reshape(-1, terms, terms)
        return np.abs(((squares @ self.weights[..., None])[..., 0] * self.weights).sum(1))

    def moments(self, indices: Array, higher: bool) -> tuple[Array, ...]:
        """As `kernels.geometry.moments`: centroids and, if `higher`, the means of q·qᵀ and q·|q|²."""
        (count, terms), d = self.weights.shape, self.basis.shape[2]
        if (key := (terms, higher, indices.tobytes())) not in self.polynomials:
            self.polynomials[key] = _polynomials(self.basis[:, indices], higher)
        linear, *others = self.polynomials[key]
        if not higher:
            return (self.weights @ linear,)
        first, second = np.triu_indices(terms)
        sums = (self.weights[:, first] * self.weights[:, second]) @ others[0]
        third = np.einsum("mk,mkd->md", self.weights, sums[:, d * d :].reshape(count, terms, d))
        return self.weights @ linear, sums[:, : d * d].reshape(count, d, d), third


def _polynomials(basis: Array, higher: bool) -> tuple[Array, ...]:
    """Factors of each weight; then of each pair of weights, for q·qᵀ and for each basis shape's share of q·|q|²."""
    centroids = basis.mean(1)
    if not higher:
        return (centroids,)
    q = basis - centroids[:, None]
    first, second = np.triu_indices(len(q))
    outer = q[first].transpose(0, 2, 1) @ q[second]
    cubic = 2 * (q[first] * q[second]).sum(-1) @ q.transpose(1, 0, 2).reshape(q.shape[1], -1)
    pairs = np.hstack([(outer + outer.transpose(0, 2, 1)).reshape(len(first), -1), cubic])
    return centroids, pairs * np.where(first == second, 0.5, 1)[:, None] / q.shape[1]
