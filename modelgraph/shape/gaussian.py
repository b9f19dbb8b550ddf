"""A Gaussian over features, in the two forms that a prior and a driver need."""

from dataclasses import dataclass

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.archive import stored
from modelgraph.shape.statistics import mode_count, pca, residual_variance, signed


@stored("gaussian")
@dataclass(frozen=True, eq=False)
class Gaussian:
    """In features times `scales`, all of which compare, the covariance is axesᵀ·diag(variances)·axes."""

    mean: Array
    scales: Array
    axes: Array
    variances: Array
    """Beyond the first `modes`, they set the penalty for leaving the span."""
    modes: int

    @classmethod
    def from_covariance(cls, mean: Array, covariance: Array, scales: Array, modes: float | str = "all") -> "Gaussian":
        variances, axes = np.linalg.eigh(covariance * scales * scales[:, None])
        variances, axes = variances[::-1], signed(axes.T[::-1]) if len(mean) else axes
        floor = max(1e-9 * variances.max(initial=0), 1e-12)
        count = mode_count(variances[variances > floor], modes)
        off_span = max(variances[count:].mean(), floor) if count < len(mean) else 0
        return cls(mean, scales, axes, np.where(np.arange(len(mean)) < count, variances, off_span), count)

    @classmethod
    def from_samples(cls, samples: Array, scales: Array, folds: Array, modes: float | str, least: float) -> "Gaussian":
        """Principal modes, and off their span the variance that held-out samples show, but at least `least`."""
        mean = samples.mean(0)
        if not len(mean):
            return cls(mean, scales, np.zeros((0, 0)), np.zeros(0), 0)
        scaled = (samples - mean) * scales
        axes, variances = pca(scaled)
        count = mode_count(variances[variances > 1e-3 * least], modes)  # less is what iterations leave over
        rest = np.linalg.qr(axes[:count].T, "complete")[0].T[count:]
        floor = max(residual_variance(scaled, folds, count), least)
        variances = np.maximum(np.pad(variances[:count], (0, len(rest))), floor)
        return cls(mean, scales, np.vstack([axes[:count], rest]), variances, count)

    @property
    def decoder(self) -> Array:
        """features = mean + whitened @ decoder"""
        return (self.axes * np.sqrt(self.variances)[:, None] / self.scales)[: self.modes]

    @property
    def encoder(self) -> Array:
        """whitened = (features − mean) @ encoder"""
        return self._whitener[:, : self.modes]

    @property
    def _whitener(self) -> Array:
        return (self.axes * self.scales / np.sqrt(self.variances)[:, None]).T

    def precision(self, deformation: str) -> Array:
        """P of the energy ½·rᵀ·P·r in the features; a vector stands for a diagonal."""
        if deformation == "euclidean":
            return 2 * self.scales**2
        whitener = self._whitener
        return whitener @ whitener.T

    def whitened_precision(self, deformation: str) -> Array:
        """The same energy's diagonal P in the whitened coordinates."""
        return 2 * self.variances[: self.modes] if deformation == "euclidean" else np.ones(self.modes)
