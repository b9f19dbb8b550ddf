"""The pelvis phantoms, with enough landmarks to follow each bone's edge."""

import numpy as np

from modelgraph.demo.film import Size, View
from modelgraph.demo.pelvis import NOISE, SIZE, drawn


def phantom(random: np.random.Generator, size: Size = SIZE) -> dict[str, View]:
    """Landmarks: right hip bone 0..38, foramen 39..47 and femur 48..73, then the same on the left from 74."""
    film, _, outlines = drawn(random, size)
    return {"xray": film.expose(outlines, NOISE)}
