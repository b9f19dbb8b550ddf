"""Synthetic radiographs of a scoliotic spine: four corners on each vertebra from T1 to L5."""

from functools import partial

import numpy as np

from modelgraph.arrays import Array
from modelgraph.demo.film import Film, Size, View
from modelgraph.demo.geometry import arc, points, positioning, symmetric, turned
from modelgraph.demo.vertebra import draw_vertebra

SIZE = (500, 1000)
_FIELD = (300, 600)
_VERTEBRAE, _RIBS = 17, 12
_TRUNK = symmetric(points("0,-380 55,-370 60,-265 190,-220 150,-100 135,60 150,250 150,380 0,390"))
_LUNG = points("28,-205 60,-215 100,-165 122,-70 126,25 85,-5 40,0 30,-100")
_RIB = points(".14,0 .4,-.03 .75,.08 .98,.3 .96,.52 .75,.75")  # in chest half widths


def _placed(centre: Array, half_size: Array, tilt: float, shape: Array) -> Array:
    return turned(shape * half_size, tilt) + centre


def phantom(random: np.random.Generator, size: Size = SIZE) -> dict[str, View]:
    """From the top, each vertebra's corners as displayed: upper left, upper right, lower left, lower right."""
    film = Film(size, _FIELD, positioning(random, 15, 3, 0.06), random)
    film.flesh(_TRUNK, 0.42, 22)
    for side in (-1, 1):
        film.shade(_LUNG * (side, 1), -0.24, 6)
    film.shade(arc((22, -35), (52, 42)), 0.12, 4)  # heart

    level = np.linspace(0, 1, _VERTEBRAE)
    half_sizes = np.c_[14 + 10 * level**1.5, 7.5 + 6.5 * level]
    half_sizes *= random.normal(1, 0.03, 2) * random.normal(1, 0.02, half_sizes.shape)
    tilts = np.cos(np.pi * np.outer(level, [1, 2, 3])) @ random.normal(0, [3, 8, 5])
    down = np.c_[-np.sin(np.radians(tilts)), np.cos(np.radians(tilts))]
    reach = 1.24 * half_sizes[:, 1:] * down  # to the middle of the disc
    centres = 2 * reach.cumsum(0) - reach
    centres -= (centres.min(0) + centres.max(0)) / 2

    corners = []
    for centre, half_size, tilt in zip(centres, half_sizes, tilts + random.normal(0, 0.8, _VERTEBRAE), strict=True):
        corners.append(draw_vertebra(film, partial(_placed, centre, half_size, tilt), 0.17))
    for row in range(_RIBS):
        width = 55 + 70 * np.sin(2.4 * (level[row] + 0.05) ** 0.8)
        for side in (-1, 1):
            film.line(_placed(centres[row], np.array([side * width, 100]), tilts[row] / 2, _RIB), 0.07, 8)
    return {"xray": film.expose(np.vstack(corners), noise=0.016)}
