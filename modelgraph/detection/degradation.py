"""Degraded copies of an image, to train and calibrate on. The landmarks `points` are in the world, and stay there."""

from dataclasses import replace
from typing import Literal

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import MIN_SIDE, Image, transformed

CUT_SHARES = (0.1, 0.3)  # of the anatomy's extent
SURROUNDINGS = 0.6  # likewise, to which an image is padded on each side
BLOTCH_WIDTHS = (0.02, 0.1)  # likewise
BLOTCH_CONTRAST = 0.5  # the most, as a share of the image's standard deviation


def occluded(image: Image, points: Array, random: np.random.Generator) -> Image:
    """A copy with a bright or dark box or ellipse over one of the landmarks."""
    indices = transformed(image.to_index, points)[:, ::-1]
    radii = np.ptp(indices, axis=0).max() * random.uniform(0.08, 0.25, image.dimension) + 2
    centre = random.choice(indices) + radii * random.uniform(-0.5, 0.5, image.dimension)
    box = tuple(
        slice(*np.clip([c - r, c + r], 0, n).astype(int))
        for c, r, n in zip(centre, radii, image.pixels.shape, strict=True)
    )
    pixels = image.pixels.copy()
    part = pixels[box]
    inside = sum(((axis - c) / r) ** 2 for axis, c, r in zip(np.ogrid[box], centre, radii, strict=True))
    inside = np.broadcast_to(inside < random.choice([1, image.dimension]), part.shape)
    opacity, shade = random.choice([0.85, 1]), random.choice([pixels.min(), pixels.max()])
    part[inside] = opacity * float(shade) + (1 - opacity) * part[inside]
    return replace(image, pixels=pixels)


def cut(image: Image, points: Array, random: np.random.Generator, turn: int | None = None) -> Image:
    """A copy whose field of view ends within the anatomy, on any one side, or on each by `turn`."""
    axis, far = divmod((int(random.integers(2 * image.dimension)) if turn is None else turn) % (2 * image.dimension), 2)
    share = random.uniform(*CUT_SHARES)
    along, size = transformed(image.to_index, points)[:, axis], image.pixels.shape[-1 - axis]
    if not far:
        kept = slice(int(np.clip(along.min() + share * np.ptp(along), 0, size - MIN_SIDE)), size)
    else:
        kept = slice(0, int(np.clip(along.max() - share * np.ptp(along), MIN_SIDE, size)))
    affine = image.affine.copy()
    affine[:, -1] += kept.start * affine[:, axis]
    return replace(image, pixels=image.pixels[(slice(None),) * (image.dimension - 1 - axis) + (kept,)], affine=affine)


def faded(image: Image, points: Array, random: np.random.Generator, strength: float = 1) -> Image:
    """A copy with another tone curve, and with blotches as other tissue or another scanner would add."""
    size, sides = np.ptp(transformed(image.to_index, points), axis=0).max() + MIN_SIDE, np.array(image.pixels.shape)
    darkest, extent = float(image.pixels.min()), float(image.pixels.max()) - float(image.pixels.min()) or 1
    pixels = ((image.pixels.astype(np.float32) - darkest) / extent) ** np.float32(
        2 ** random.uniform(-strength, strength)
    )
    blotches = random.normal(size=np.ceil(sides / max(size * random.uniform(*BLOTCH_WIDTHS), 2)).astype(int) + 1)
    blotches = (blotches * pixels[..., ::4, ::4].std() * random.uniform(0, strength * BLOTCH_CONTRAST)).astype(
        np.float32
    )
    for axis, side in enumerate(sides):
        at = np.linspace(0, blotches.shape[axis] - 1.001, side, dtype=np.float32)
        share = (at % 1).reshape(-1, *[1] * (len(sides) - axis - 1))
        blotches = blotches.take(at.astype(int), axis) * (1 - share) + blotches.take(at.astype(int) + 1, axis) * share
    return replace(image, pixels=pixels + blotches)


def in_zeros(image: Image, points: Array, random: np.random.Generator) -> Image:
    """A copy on a background of zeros, where the image ends near the anatomy."""
    return _padded(image, points, "constant")


def in_tissue(image: Image, points: Array, random: np.random.Generator) -> Image:
    """A copy that repeats itself where it ends near the anatomy, as a whole scan goes on past a crop."""
    return _padded(image, points, "wrap")


def _padded(image: Image, points: Array, mode: Literal["constant", "wrap"]) -> Image:
    indices = transformed(image.to_index, points)[:, ::-1]
    gaps = np.array([indices.min(0), image.pixels.shape - indices.max(0)])
    margins = np.ceil(SURROUNDINGS * np.ptp(indices, axis=0) - gaps).clip(0).astype(int)
    affine = image.affine.copy()
    affine[:-1, -1] = transformed(image.affine, -margins[0, ::-1])
    return replace(image, pixels=np.pad(image.pixels, margins.T, mode), affine=affine)


def degraded(image: Image, points: Array, random: np.random.Generator, number: int) -> Image:
    """By each kind in turn."""
    turn, kind = divmod(number, 3)
    return cut(image, points, random, turn) if kind == 1 else (occluded if kind else faded)(image, points, random)
