"""Principal components, and the smooth residual that lets a shape leave their span."""

import numpy as np

from modelgraph.arrays import Array

KERNEL_WIDTH = 0.3  # of the mean shape's radius
WHITE_SHARE = 0.2  # of the residual's variance
KERNEL_CENTRES = 300


def pca(deviations: Array) -> tuple[Array, Array]:
    """The orthonormal modes (rows) of centred samples that have any variance, and those variances."""
    if not deviations.size:
        return np.zeros((0, deviations.shape[1])), np.zeros(0)
    _, singular, modes = np.linalg.svd(deviations, full_matrices=False)
    rank = int((singular > max(1e-6 * singular[0], 1e-9)).sum())
    return signed(modes[:rank]), singular[:rank] ** 2 / max(len(deviations) - 1, 1)


def signed(modes: Array) -> Array:
    """With each row's largest entry positive, so that signs do not depend on the LAPACK build."""
    return modes * np.sign(np.take_along_axis(modes, np.abs(modes).argmax(1)[:, None], 1))


def with_same_moments(samples: Array) -> Array:
    """As many synthetic samples, made from nothing but these samples' mean and covariance, which they keep."""
    modes, variances = pca(samples - samples.mean(0))
    scores = np.random.default_rng(0).normal(size=(len(samples), len(modes)))
    scores = np.linalg.qr(scores - scores.mean(0))[0] * np.sqrt((len(samples) - 1) * variances)
    return samples.mean(0) + scores @ modes


def mode_count(variances: Array, modes: float | str) -> int:
    """How many modes a count, a variance share or "all" stands for."""
    if isinstance(modes, float):
        modes = int(np.searchsorted(variances.cumsum(), modes * variances.sum())) + 1
    return len(variances) if isinstance(modes, str) else min(modes, len(variances))


def farthest_points(points: Array, spacing: float, least: int, most: int) -> Array:
    """Indices of points at least `spacing` apart, but no fewer than `least` and no more than `most`."""
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmax())]
    gaps = np.linalg.norm(points - points[chosen[0]], axis=1)
    while len(chosen) < most and gaps.max() > 0 and (len(chosen) < least or gaps.max() >= spacing):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.sort(chosen)


def smooth_fields(points: Array, size: float, most: int | None = None) -> Array:
    """(r, n·d) displacement fields F whose FᵀF is a Gaussian kernel over `points`, in Nyström's low-rank form."""
    centres = farthest_points(points, 0, 1, KERNEL_CENTRES)
    squares = ((points[:, None] - points[centres]) ** 2).sum(-1)
    kernel = np.exp(-squares / (2 * (KERNEL_WIDTH * size) ** 2 + 1e-30))
    values, vectors = np.linalg.eigh(kernel[centres])
    kept = values > 1e-4 * values[-1]
    kept[: -(most // points.shape[1]) if most else 0] = False
    fields = (kernel @ (vectors[:, kept] / np.sqrt(values[kept]))).T
    return np.kron(fields * np.sqrt(1 - WHITE_SHARE), np.eye(points.shape[1]))


def residual_variance(samples: Array, folds: Array, modes: float | str = "all") -> float:
    """The σ² under which held-out samples are likeliest, as principal modes plus σ² in every direction."""
    total = float(samples.var(0).mean()) + 1e-12
    trials = total * np.geomspace(1e-4, 3, 60)[:, None]
    cost, size = np.zeros(len(trials)), samples.shape[1]
    samples = np.transpose(np.linalg.qr(samples.T, "r"))  # in their own span: far smaller, with the same products
    for fold in np.unique(folds) if len(np.unique(folds)) > 1 else ():
        known, held = samples[folds != fold], samples[folds == fold]
        known, held = known - known.mean(0), held - known.mean(0)
        axes, variances = pca(known)
        count = mode_count(variances, modes)
        along = ((held @ axes[:count].T) ** 2).sum(0)
        spread, rest = variances[:count] + trials, size - count
        cost += (along / spread + len(held) * np.log(spread)).sum(1)
        cost += max((held**2).sum() - along.sum(), 0) / trials[:, 0] + len(held) * rest * np.log(trials[:, 0])
    return float(trials[cost.argmin(), 0]) if cost.any() else total
