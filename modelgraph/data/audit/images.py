"""Images against one another, and against their landmarks, which are given here in pixels."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from modelgraph.arrays import Array
from modelgraph.data.audit.findings import Finding, landmarks
from modelgraph.io.image import Image

SAMPLES = 1600  # pixels in an image's fingerprint
DUPLICATE_CORRELATION = 0.96  # correlation of fingerprints, which saving as JPEG leaves above this
NEIGHBOURS = 64  # how many fingerprints each is compared with, once similar ones are sorted together
CASES, LANDMARKS, PATCH = 32, 32, 7  # the sample in which appearance is compared

_READINGS: dict[str, Callable[[Array, Image], Array]] = {
    "the landmarks seem to be in mm, and are read as px. Set `units: mm`.": lambda p, image: p / image.spacing,
    "the landmarks seem to be in px, and are read as mm. Set `units: px`.": lambda p, image: p * image.spacing,
    "x and y seem to be swapped in the landmark files.": lambda p, _: p[:, ::-1],
    "the landmarks seem to be mirrored top to bottom: y must count down from the top row.": (
        lambda p, image: p * [1, -1] + [0, image.pixels.shape[0] - 1]
    ),
    "the landmarks seem to be mirrored left to right against the images.": (
        lambda p, image: p * [-1, 1] + [image.pixels.shape[1] - 1, 0]
    ),
}


def outside(images: Mapping[str, Image], shapes: Mapping[str, Array]) -> Iterator[Finding]:
    """Anatomy may be cut off at an edge, so a few points a little way out are only doubtful."""
    for case, points in shapes.items():
        beyond = _beyond(points, images[case])
        size = " × ".join(map(str, images[case].pixels.shape[::-1]))
        if 2 * len(out := np.flatnonzero(beyond > 0)) > (~np.isnan(beyond)).sum():
            advice = "the order of x and y" if points.shape[1] == 2 else "RAS against LPS"
            yield Finding(case, f"most landmarks are outside the image ({size}). Check `units`, and {advice}.", True)
        elif len(out):
            far = bool(np.nanmax(beyond) > 0.5)
            yield Finding(case, f"{landmarks(out.tolist())} {'far ' * far}outside the image ({size}).", far)


def _beyond(points: Array, image: Image) -> Array:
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


def misread(images: Mapping[str, Image], shapes: Mapping[str, Array]) -> Iterator[Finding]:
    """A fault that every file has leaves no case odd. But read rightly, landmarks mark places that look alike."""
    cases = list(shapes)[:: max(1, len(shapes) // CASES)]
    if len(cases) < 3 or any(images[case].dimension != 2 for case in cases):
        return
    pictures = [images[case] for case in cases]
    points = _thinned([shapes[case] for case in cases])
    as_read = _agreement(pictures, points)
    others = {}
    for text, reading in _READINGS.items():
        other = np.array([reading(*pair) for pair in zip(points, pictures, strict=True)])
        if np.mean([_beyond(*pair) > 0 for pair in zip(other, pictures, strict=True)]) < 0.05:
            others[text] = _agreement(pictures, other) if as_read < 0.15 else 0.0
    best = max(others, key=others.__getitem__, default="")
    chance = 1 / np.sqrt(points[..., 0].size)
    if best and others[best] > 2 * max(as_read, 0) + chance:
        yield Finding(None, best, others[best] > 3 * max(as_read, 0) + 2 * chance)


def _agreement(images: Sequence[Image], shapes: Array) -> float:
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
    patches = _patches([images[case] for case in shapes], _thinned(list(shapes.values())))
    others = _unit(patches.sum(0) - patches)
    scores = (patches * others).sum((1, 2)) / np.maximum(patches.any(-1).sum(1), 1)
    usual = np.median(scores)
    least = min(usual / 2, usual - 6 * np.median(np.abs(scores - usual)))
    for case, score in zip(shapes, scores, strict=True):
        if score < least:
            yield Finding(case, "its landmarks do not fit its image. Is that mirrored, inverted or another case's?")


def _thinned(shapes: Sequence[Array]) -> Array:
    return np.array([points[:: max(1, len(points) // LANDMARKS)] for points in shapes])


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
    patches = [
        image.pixels[own[:, 1, :, None], own[:, 0, None, :: -1 if image.mirrored else 1]]
        for image, own in zip(images, places, strict=True)
    ]
    return _unit(np.array(patches, np.float32).reshape(*seen.shape, -1)) * seen[..., None]
