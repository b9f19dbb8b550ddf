"""Corresponding points on outlines that were traced with any number of clicks.

The points are evenly spread by length from the first click. A tracing that runs the other way round, or that starts
elsewhere than the rest, is first matched with the mean outline: every start is tried at once, by cross-correlation.
"""

from collections.abc import Sequence

import numpy as np

from modelgraph.arrays import Array

STARTS = 512  # that are tried round a closed outline
MEDOID_CASES = 24  # of which the most typical is the first template
CLEARLY = 4  # times the misfit that is left at the best start
MOST = 0.8  # a share of the cases
ALIKE = 1e-3  # a share of an outline's variance that is too small to tell two starts apart
UPRIGHT = np.cos(np.radians(45))  # the least cosine of a turn that counts as none


def evenly_spread(clicks: Array, count: int, closed: bool, start: float = 0) -> Array:
    """`start` is a share of a closed outline's length."""
    path = np.vstack([clicks, clicks[:1]]) if closed else clicks
    lengths = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    shares = (start + np.arange(count) / count) % 1 if closed else np.linspace(0, 1, count)
    return np.stack([np.interp(shares * lengths[-1], lengths, values) for values in path.T], 1)


def corresponding_points(curves: Sequence[Array], count: int, closed: bool) -> Array:
    """(curves, count, d). Missing clicks are skipped, and a curve with too few others is NaN."""
    found = np.full((len(curves), count, curves[0].shape[1]), np.nan)
    placed = (curve[~np.isnan(curve).any(1)] for curve in curves)
    usable = {place: own for place, own in enumerate(placed) if len(np.unique(own, axis=0)) >= 2 + closed}
    if usable:
        shapes = np.array([_normalised(evenly_spread(own, STARTS, closed)) for own in usable.values()])
        for (place, own), choice in zip(usable.items(), _choices(shapes, closed), strict=True):
            backwards, start = divmod(choice, STARTS if closed else 1)
            found[place] = evenly_spread(_reversed(own, closed) if backwards else own, count, closed, start / STARTS)
    return found


def _normalised(points: Array) -> Array:
    return (centred := points - points.mean(0)) / np.linalg.norm(centred)


def _reversed(points: Array, closed: bool) -> Array:
    """A closed outline keeps its start."""
    return np.roll(points[::-1], int(closed), 0)


def _fits(shape: Array, template: Array, closed: bool) -> tuple[Array, Array]:
    """For each direction and start: the correlation with the template as it lies, and when turned to fit best."""
    both = np.array([shape, _reversed(shape, closed)])
    if closed:
        spectra = np.fft.rfft(both, axis=1)[..., None] * np.fft.rfft(template, axis=0).conj()[:, None]
        products = np.fft.irfft(spectra, STARTS, axis=1).reshape(2 * STARTS, *2 * shape.shape[1:])
    else:
        products = both.mT @ template
    lying = np.trace(products, axis1=1, axis2=2)
    if shape.shape[1] == 2:
        return lying, np.hypot(lying, products[:, 0, 1] - products[:, 1, 0])
    values = np.linalg.svd(products, compute_uv=False)
    return lying, values[:, :2].sum(1) + values[:, 2] * np.sign(np.linalg.det(products))


def _choices(shapes: Array, closed: bool) -> list[int]:
    """Each shape's direction and start, as a place in `_fits`. The first clicks are trusted where nothing is gained."""
    few = shapes[:: -(-len(shapes) // MEDOID_CASES)]
    template = few[np.abs(np.tensordot(few, few, ((1, 2), (1, 2)))).sum(1).argmax()]
    choices: list[int] = []
    for _ in range(3):
        lying, turned = np.array([_fits(shape, template, closed) for shape in shapes]).swapaxes(0, 1)
        choices = _chosen(lying, turned, closed)
        moved = []
        for shape, choice in zip(shapes, choices, strict=True):
            backwards, start = divmod(choice, STARTS if closed else 1)
            moved.append(np.roll(_reversed(shape, closed) if backwards else shape, -start, 0))
        u, _, vt = np.linalg.svd(np.array(moved).mT @ template)
        template = _normalised((moved @ u @ vt).mean(0))
    return choices


def _chosen(lying: Array, turned: Array, closed: bool) -> list[int]:
    """Shape decides first. Where it cannot, as between the ends of an ellipse, how the outlines lie does."""
    misfits, cosines = 1 - turned**2, lying / np.maximum(turned, 1e-12)
    least, rows = misfits.min(1), np.arange(len(misfits))
    noise = np.maximum(least, np.median(least)) + 1e-9
    if closed:
        rings = turned.reshape(len(turned), 2, -1)
        peaks = ((rings >= np.roll(rings, 1, -1)) & (rings >= np.roll(rings, -1, -1))).reshape(turned.shape)
        best = np.where(peaks & (misfits <= (least + CLEARLY * noise)[:, None] + ALIKE), cosines, -2).argmax(1)
        losses = (misfits - misfits[rows, best, None]) / noise[:, None]
        best = np.where(losses <= 1, cosines, -2).argmax(1)  # a round outline fits nearly as well far from its peak
        # Where most tracings start alike, the first click is a landmark, and it takes far more to overrule it.
        first_fits = losses[:, 0] <= (CLEARLY**2 if np.quantile(losses[:, 0], MOST) <= CLEARLY else 1)
    else:  # turned half round, a curve that bends the other way would fit, so its shape tells nothing
        best, first_fits = cosines.argmax(1), True
    upright = np.mean(cosines[rows, best] > UPRIGHT) > MOST
    return np.where(first_fits & ((cosines[:, 0] > UPRIGHT) | ~upright), 0, best).tolist()
