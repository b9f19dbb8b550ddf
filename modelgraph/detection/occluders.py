"""Synthetic implants, shields and labels to train against."""

from dataclasses import replace

import numpy as np

from modelgraph.arrays import Array
from modelgraph.io.image import Image, transformed


def occluded(image: Image, points: Array, random: np.random.Generator) -> Image:
    """A copy with a bright or dark box or ellipse over one of the landmarks `points`, which are in the world."""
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
