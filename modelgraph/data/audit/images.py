"""Images against one another, and against their landmarks, which are given here in pixels."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.audit.findings import Finding, landmarks
from modelgraph.io.image import Image

SAMPLES = 1600  # pixels in an image's fingerprint
DUPLICATE_CORRELATION = 0.96  # correlation of fingerprints, which saving as JPEG leaves above this
NEIGHBOURS = 64  # how many fingerprints each is compared with, once similar ones are sorted together
CASES, LANDMARKS, PATCH = 32, 32, 7  # the sample in which appearance is compared


def outside(images: Mapping[str, Image], shapes: Mapping[str, Array]) -> Iterator[Finding]:
    """Anatomy may be cut off at an edge, so a few points a little way out are only doubtful."""
    for case, points in shapes.items():
        beyond = share_outside(points, images[case])
        size = " × ".join(map(str, images[case].pixels.shape[::-1]))
        if 2 * len(out := np.flatnonzero(beyond > 0)) > (~np.isnan(beyond)).sum():
            advice = "`axes` for the order of x and y" if points.shape[1] == 2 else "`space` for RAS against LPS"
            yield Finding(case, f"most landmarks are outside the image ({size}). Check `units`, and {advice}.", True)
        elif len(out):
            far = bool(np.nanmax(beyond) > 0.5)
            yield Finding(case, f"{landmarks(out.tolist())} {'far ' * far}outside the image ({size}).", far)


def share_outside(points: Array, image: Image) -> Array:
    """How far each point is more than a pixel outside, as a share of the image's size."""
    size = np.array(image.pixels.shape[::-1])
    return (np.maximum(-1 - points, points - size) / size).max(1)


def duplicates(images: Mapping[str, Image], subjects: Mapping[str, str]) -> Iterator[Finding]:
    """One picture under two subjects falls on both sides of a fold, and makes the errors look small."""
    for dimension in {image.dimension for image in images.values()}:
        cases = [case for case, image in images.items() if image.dimension == dimension]
        prints = _unit(np.array([_fingerprint(images[case].pixels) for case in cases]))
        for case, fingerprint in zip(cases, prints, strict=True):
            if not fingerprint.any() and images[case].pixels.min() == images[case].pixels.max():
                yield Finding(case, "its image is blank.", True)
        order = np.argsort(prints @ prints[:: -(-len(prints) // 16)].mean(0))
        prints = prints[order]
        originals: dict[int, int] = {}
        for first in range(0, len(order), NEIGHBOURS):
            alike = prints[first : first + NEIGHBOURS] @ prints[first : first + 2 * NEIGHBOURS].T
            for pair in order[first + np.argwhere(np.triu(alike > DUPLICATE_CORRELATION, 1))]:
                if subjects[cases[min(pair)]] != subjects[cases[max(pair)]]:
                    originals[max(pair)] = min(min(pair), originals.get(max(pair), len(cases)))
        for copy, original in sorted(originals.items()):
            yield Finding(cases[copy], f'its image is a duplicate of that of case "{cases[original]}".')


def _fingerprint(pixels: Array) -> Array:
    """Differences across a coarse grid, in which two people's images of one anatomy are far from the same."""
    side = round(SAMPLES ** (1 / pixels.ndim))
    grid = np.ix_(*((2 * np.arange(side) + 1) * length // (2 * side) for length in pixels.shape))
    return np.diff(np.diff(pixels[grid].astype(np.float32), axis=-1), axis=-2).ravel()


def _unit(vectors: Array) -> Array:
    centred = vectors - vectors.mean(-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-20)


def agreement(images: Sequence[Image], shapes: Array) -> float:
    """How much more alike the patches round a landmark are than with each case's points on another's image.

    The difference leaves out whatever all the images have in one place, such as a frame or a ruler.
    """
    sizes = np.array([image.pixels.shape[::-1] for image in images])[:, None]
    borrowed = np.roll(shapes / sizes, len(shapes) // 2, 0) * sizes
    return _likeness(images, shapes) - _likeness(images, borrowed)


def mismatched(images: Mapping[str, Image], shapes: Mapping[str, Array]) -> Iterator[Finding]:
    """Cases whose landmarks make an ordinary shape, but do not mark what they mark in the other images."""
    if len(shapes) < 8 or any(images[case].dimension != 2 for case in shapes):
        return
    patches = _patches([images[case] for case in shapes], thinned(list(shapes.values())))
    others = _unit(patches.sum(0) - patches)
    scores = (patches * others).sum((1, 2)) / np.maximum(patches.any(-1).sum(1), 1)
    usual = np.median(scores)
    least = min(usual / 2, usual - 6 * np.median(np.abs(scores - usual)))
    for case, score in zip(shapes, scores, strict=True):
        if score < least:
            yield Finding(case, "its landmarks do not fit its image. Is that mirrored, inverted or another case's?")


def thinned(shapes: Sequence[Array]) -> Array:
    count = min(LANDMARKS, *map(len, shapes))
    return np.array([points[np.arange(count) * len(points) // count] for points in shapes])


def _likeness(images: Sequence[Image], shapes: Array) -> float:
    """The mean correlation between two cases' patches at one landmark."""
    patches, counts = _patches(images, shapes), (~np.isnan(shapes[..., 0])).sum(0)
    return float(((patches.sum(0) ** 2).sum() - (patches**2).sum()) / max((counts * (counts - 1)).sum(), 1))


def _patches(images: Sequence[Image], shapes: Array) -> Array:
    """(cases, landmarks, pixels), each of mean 0 and length 1, or all 0 for a missing landmark."""
    seen = ~np.isnan(shapes[..., 0])
    spread = np.sqrt(np.var(shapes[seen], axis=0).sum()) if seen.any() else 0.0
    offsets = (np.arange(PATCH) - PATCH // 2) * max(1.0, 0.02 * spread)
    lasts = np.array([image.pixels.shape[::-1] for image in images])[:, None, :, None] - 1
    places = (np.nan_to_num(shapes)[..., None] + offsets + 0.5).clip(0, lasts).astype(int)
    axes = np.arange(shapes.shape[-1])[::-1]
    grid = np.indices((PATCH,) * len(axes)).reshape(len(axes), -1)
    patches = []
    for image, own in zip(images, places, strict=True):
        if image.mirrored:
            own[:, 0] = own[:, 0, ::-1].copy()
        patches.append(image.pixels[tuple(own[:, axis, steps] for axis, steps in zip(axes, grid, strict=True))])
    return _unit(np.array(patches, np.float32).reshape(*seen.shape, -1)) * seen[..., None]
